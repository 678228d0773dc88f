// Records end with their memory, even if code that we did not compile ends it, and whichever malloc is in use.
// RUN: %clang -O2 -shared -fPIC %S/parts/uninstrumented.c -o libplain.so
// RUN: typeart-clang %opt %route -c %s -o program.o
// RUN: typeart-clang program.o ./libplain.so -o program && ./program
// RUN: LD_PRELOAD=libjemalloc.so.2 ./program
// RUN: typeart-clang program.o ./libplain.so -l:libjemalloc.so.2 -o program && ./program
// CHECK-NOT: cannot be preloaded
// CHECK-COUNT-3: {{^}}done
#include "parts/show.h"
#include <sys/mman.h>

void library_free(void *block);
void *library_realloc(void *block, size_t bytes);
void library_munmap(void *start, size_t bytes);
void library_try(void (*attempt)(void));
void library_fail(void);

static const void *volatile seen;

// The unused room keeps later calls from overwriting the frame, which would also show that it is gone.
__attribute__((noinline)) static void fail_with_array(void) {
  float scratch[8];
  seen = scratch;
  REQUIRE(has_type(scratch, TYPEART_FLOAT, 8));
  library_fail();
}

static void attempt(void) {
  volatile char room[1 << 14];
  room[0] = 0;
  fail_with_array();
  room[room[0]] = 1;
}

int main(void) {
  for (size_t count = 1; count <= 1 << 20; count *= 32) {
    double *block = malloc(count * sizeof *block);
    REQUIRE(has_type(block, TYPEART_DOUBLE, count));
    library_free(block);
    REQUIRE(is_unknown(block));
  }

  double *old = malloc(8 * sizeof *old);
  void *moved = library_realloc(old, 1 << 20);
  REQUIRE((moved == old || is_unknown(old)) && has_type(moved, TYPEART_INT8, 1 << 20));

  int *pages = mmap(NULL, 1 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(has_type(pages, TYPEART_INT32, 1 << 14));
  library_munmap(pages, 1 << 16);
  REQUIRE(is_unknown(pages));

  library_try(attempt);
  REQUIRE(is_unknown(seen));
  puts("done");
}
