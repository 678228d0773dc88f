# typeart-rs types, format 1
# entries: 1, checksum: 51dee21ebc5adc16
- id: 743061693
  name: struct.triple
  extent: 24
  member_count: 3
  offsets: [0, 8, 16]
  types: [6, 6, 6]
  sizes: [1, 1, 1]
  flags: 1
  hash: "757432e83fd73f44a02edb1e1460d984"
  members: ["x", "y", "z"]
  kinds: ["double", "double", "double"]
