---
- id:              256
  name:            struct.cell
  extent:          24
  member_count:    3
  offsets:         [ 0, 8, 16 ]
  types:           [ 2, 6, 5 ]
  sizes:           [ 1, 1, 2 ]
  flags:           1
- id:              257
  name:            struct.grid
  extent:          64
  member_count:    3
  offsets:         [ 0, 8, 56 ]
  types:           [ 0, 256, 10 ]
  sizes:           [ 3, 2, 1 ]
- id:              258
  name:            'vec4:float'
  extent:          16
  member_count:    1
  offsets:         [ 0 ]
  types:           [ 5 ]
  sizes:           [ 4 ]
  flags:           2
...
