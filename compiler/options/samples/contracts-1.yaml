# Format version 1. Every later release must read this file to the same contracts.
version: 1
contracts:
  - libc
  - function: [put, put_all]
    parameters: [data, count, kind, ...]
    if: count > 0
    reads:
      data:
        count: 2 * count
        type: {by: kind, 0: int, -1: struct cell, "'d'": double}
  - function: {sfill_: float, dfill_: double}
    parameters: int *n, long *m, a, int *lda
    let: {columns: n}
    writes:
      a: {count: columns, run: m, stride: lda}
