version: 1
contracts:
  - libc
  - function: store_put, store::put
    parameters: struct store *store, const void *data, size_t count, enum kind kind
    let: {INTS: 0, DOUBLES: 1}
    reads:
      data: {count: count, type: {by: kind, INTS: int, DOUBLES: double, 2: struct particle}}
  - function: store_get
    parameters: [rows, const int *columns, pitch, data]
    if: pitch != 0
    writes:
      data: {type: float, count: rows, run: columns, stride: pitch}
  - function: solve
    parameters: [int *n, x]
    writes:
      x: {type: double precision, count: n * n / n}
  - function: store::Shelf::put
    parameters: this, data, n
    reads:
      data: {type: double, count: n}
