// AddressSanitizer has its own malloc, and keeps variables in frames that are not on the stack.
// RUN: %clang -O2 -shared -fPIC %S/parts/uninstrumented.c -o libplain.so
// RUN: typeart-clang %opt -fsanitize=address %s ./libplain.so -o program
// RUN: ASAN_OPTIONS=detect_stack_use_after_return=1:detect_leaks=0 ./program
#include "parts/show.h"

void library_free(void *block);

static const void *volatile seen;
static long global[2];

__attribute__((noinline)) static void frame(void) {
  float values[6];
  SHOW(seen = values);
}

int main(void) {
  SHOW(global); // CHECK: int64 x 2;
  frame();      // CHECK-NEXT: float x 6;
  SHOW(seen);   // CHECK-NEXT: unknown;
  double *block = malloc(3 * sizeof *block);
  SHOW(seen = block); // CHECK-NEXT: double x 3;
  library_free(block);
  SHOW(seen); // CHECK-NEXT: unknown;
}
