// Each wrapper is a jump, so that the runtime sees the caller's return address.
#define WRAP(name)                                                                                                     \
  void *__typeart_own_##name(void *, void *, void *);                                                                  \
  __attribute__((visibility("hidden"))) void *__wrap_##name(void *first, void *second, void *third) {                  \
    __attribute__((musttail)) return __typeart_own_##name(first, second, third);                                       \
  }

WRAP(free)
WRAP(realloc)
WRAP(malloc_usable_size)
WRAP(malloc)
WRAP(valloc)
WRAP(calloc)
WRAP(memalign)
WRAP(aligned_alloc)
WRAP(posix_memalign)

const char __typeart_wraps_own_allocator = 1;
