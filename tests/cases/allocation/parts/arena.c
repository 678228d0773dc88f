#include <stddef.h>

static _Alignas(16) char arena[4096];
static size_t used;

void *arena_take(const char *label, int count, size_t size) {
  (void)label;
  used += 1024;
  return count * size <= 1024 ? arena + used : NULL;
}

void arena_take_into(size_t bytes, void *result) { *(void **)result = arena_take("", 1, bytes); }

void arena_return(void *block) { (void)block; }
