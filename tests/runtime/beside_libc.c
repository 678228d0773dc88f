// The runtime stands in front of functions of libc, and nobody who looks them up or links them can tell.
// RUN: typeart-clang %opt %route %s -o program && ./program
// RUN: %clang -O2 -c -DALLOCATOR %s -o allocator.o && ar rc liballocator.a allocator.o
// RUN: typeart-clang %opt %route %s -L. -lallocator -o program && ./program own
// CHECK-COUNT-2: {{^}}done
#define _GNU_SOURCE
#include <stddef.h>
#ifdef ALLOCATOR
void *__libc_malloc(size_t), __libc_free(void *);
int own_calls;
void *malloc(size_t bytes) { return own_calls++, __libc_malloc(bytes); }
void free(void *block) { __libc_free(block); }
#else
#include "parts/show.h"
#include <dlfcn.h>

extern __attribute__((weak)) volatile int own_calls;

int main(int argc, char **argv) {
  // MPI's memory hooks patch the code that dlsym finds.
  const char *names[] = {"munmap", "mremap", "mmap", "realloc", "calloc", "longjmp", "posix_memalign"};
  void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) REQUIRE(dlsym(RTLD_DEFAULT, names[i]) == dlsym(libc, names[i]));

  double *volatile block = malloc(4 * sizeof(double));
  REQUIRE(has_type(block, TYPEART_DOUBLE, 4));
  REQUIRE(argc == 1 || (&own_calls && own_calls > 0));
  free(block);
  puts("done");
}
#endif
