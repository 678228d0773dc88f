# typeart-rs types, format 1
# entries: 3, checksum: 79d2e0bc8282326f
- id: 739274077
  name: struct.s1_t
  extent: 16
  member_count: 2
  offsets: [0, 8]
  types: [0, 10]
  sizes: [3, 1]
  flags: 1
  hash: "d668b64d4cf308c7067ab2a0c38044ba"
  members: ["a", "b"]
  kinds: ["char[3]", "pointer"]
- id: 1776063370
  name: "class.box<\"a: b\", '#'>"
  extent: 112
  member_count: 6
  offsets: [0, 16, 64, 80, 96, 112]
  types: [739274077, 5, 1799940784, 0, 3, 2]
  sizes: [1, 12, 1, 2, 2, 0]
  flags: 1
  hash: "c0de459f6fa277e1070dc72eedbc47cc"
  members: ["", "wave", "lanes", "mode", "größe", "tail"]
  kinds: ["struct s1_t", "float _Complex[2][3]", "vector of 3 float", "byte[2]", "unsigned __int128", "logical(4)[0]"]
- id: 1799940784
  name: "vec3:float"
  extent: 16
  member_count: 1
  offsets: [0]
  types: [5]
  sizes: [3]
  flags: 2
  hash: "ae8bab2f839a0fe6cdcaa9b14fd671c5"
  members: [""]
  kinds: ["float[3]"]
