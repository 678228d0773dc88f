// Stands in for MPI and for the runtime: it passes each buffer on to the test, and knows the heap blocks.
#include <stddef.h>

void *__real_malloc(size_t);
void __real_free(void *);
void run(void);

static struct block {
  char *start, *end;
} blocks[256];
static void (*ask)(const void *buffer, int line, void *return_address);

void *__wrap_malloc(size_t bytes) {
  struct block *unused = blocks;
  while (unused->start)
    unused++;
  unused->start = __real_malloc(bytes);
  unused->end = unused->start + bytes;
  return unused->start;
}

void __wrap_free(void *start) {
  for (struct block *block = blocks; block < blocks + 256; block++)
    if (block->start == start)
      *block = (struct block){0, 0};
  __real_free(start);
}

void *__wrap__Znwm(size_t bytes) { return __wrap_malloc(bytes); }
void *__wrap__Znam(size_t bytes) { return __wrap_malloc(bytes); }
void __wrap__ZdlPvm(void *start) { __wrap_free(start); }
void __wrap__ZdaPv(void *start) { __wrap_free(start); }

struct block block_at(char *address) {
  for (struct block *block = blocks; block < blocks + 256; block++)
    if (block->start <= address && address < block->end)
      return *block;
  return (struct block){0, 0};
}

void MPI_Probe(const void *buffer, int line) { ask(buffer, line, __builtin_return_address(0)); }
void mpi_probe_(const void *buffer, int *line) { ask(buffer, *line, __builtin_return_address(0)); }

void start(void (*answer)(const void *, int, void *)) {
  ask = answer;
  run();
}
