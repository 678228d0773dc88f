version: 1
contracts:
  - libc
  - function: store_put, store::put
    parameters: [store, data, count, kind]
    reads:
      data: {count: count, type: {by: kind, 0: int, 1: double, 2: struct particle}}
  - function: store_get
    parameters: [rows, int *columns, pitch, data]
    if: pitch != 0
    writes:
      data: {type: float, count: rows, run: columns, stride: pitch}
  - function: solve
    parameters: [int *n, x]
    writes:
      x: {type: double precision, count: n * n / n}
