allocators:
  - { function: arena_take, count: 2, size: 3 }
  - { function: arena_take_into, size: 1, result: 2 }
deallocators:
  - { function: arena_return, pointer: 1 }
