# The C library's functions that move bytes. Bytes match every type, so these find overflows, nulls and constants.
version: 1
contracts:
  - &copy
    function: memcpy, memmove, mempcpy, __memcpy_chk, __memmove_chk, __mempcpy_chk
    parameters: dest, src, n, ...
    reads: {src: &bytes {type: byte, count: n}}
    writes: {dest: *bytes}
  - <<: *copy
    function: bcopy
    parameters: src, dest, n
  - function: memset, __memset_chk
    parameters: s, c, n, ...
    writes: {s: *bytes}
  - function: bzero, explicit_bzero
    parameters: s, n
    writes: {s: *bytes}
  - function: memcmp, bcmp
    parameters: s1, s2, n
    reads: {s1: *bytes, s2: *bytes}

  - function: fread, fread_unlocked
    parameters: ptr, size, nmemb, stream
    writes: {ptr: &items {type: byte, count: size * nmemb}}
  - function: fwrite, fwrite_unlocked
    parameters: ptr, size, nmemb, stream
    reads: {ptr: *items}
