# Format version 1. Every later release must read this file to the same options.
version: 1
types: build/types.yaml
global: false
call-filter-str: "solver_*"
overflow: [signed, truncation]
overflow-exempt-functions: ["hash_*"]
overflow-exempt-files:
  - "*/third_party/*"
allocators:
  - function: pool_calloc
    count: 2
    size: 3
    result: return
  - function: pool_resize
    replaces: 1
    size: 2
    result: 3
deallocators:
  - function: pool_release
    pointer: 2
