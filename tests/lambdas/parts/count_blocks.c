// Link with --wrap=aligned_alloc,--wrap=free. At the end it says how many closures and frames were never freed.
#include <stdio.h>
#include <stdlib.h>

enum { MOST = 4096 };
static void *live[MOST];
static long taken, left;

void *__real_aligned_alloc(size_t align, size_t bytes);
void __real_free(void *block);

void *__wrap_aligned_alloc(size_t align, size_t bytes) {
  if (left == MOST) abort();
  taken++;
  return live[left++] = __real_aligned_alloc(align, bytes);
}

void __wrap_free(void *block) {
  for (long index = left - 1; index >= 0; index--)
    if (live[index] == block) {
      live[index] = live[--left];
      break;
    }
  __real_free(block);
}

__attribute__((destructor)) static void report(void) {
  fflush(stdout);
  fprintf(stderr, "%ld blocks were taken, %ld are left\n", taken, left);
}
