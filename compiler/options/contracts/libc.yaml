# The C library's functions that move bytes. Bytes match every type, so these find overflows, nulls and constants.
version: 1
contracts:
  - &copy
    function: memcpy, memmove, mempcpy, __memcpy_chk, __memmove_chk, __mempcpy_chk
    parameters: dest, src, size_t n, ...
    reads: {src: &bytes {type: byte, count: n}}
    writes: {dest: *bytes}
  - <<: *copy
    function: bcopy
    parameters: src, dest, size_t n
  - function: memset, __memset_chk
    parameters: s, c, size_t n, ...
    writes: {s: *bytes}
  - function: bzero, explicit_bzero
    parameters: s, size_t n
    writes: {s: *bytes}
  - function: memcmp, bcmp
    parameters: s1, s2, size_t n
    reads: {s1: *bytes, s2: *bytes}

  - function: fread, fread_unlocked
    parameters: ptr, size_t size, size_t nmemb, stream
    writes: {ptr: &items {type: byte, count: size * nmemb}}
  - function: fwrite, fwrite_unlocked
    parameters: ptr, size_t size, size_t nmemb, stream
    reads: {ptr: *items}
