// Loops take neither stack nor memory in either form, and with continuations a recursion takes no stack.
// RUN: for form in functional cps; do \
// RUN:   typeart-clang -O0 --typeart-{heap,stack,global}=false --typeart-passes=$form %s -o $form; \
// RUN:   (ulimit -s 1024 -v 100000; ./$form); done
// CHECK-COUNT-2: 4999999950000000 3000000
// RUN: (ulimit -s 1024; ./cps deep)
// CHECK: depth 1000000
#include <stdio.h>

static int parity(long n) {
  int bits[2] = {0, 1};
  return bits[n & 1];
}

static long depth(long n) { return n == 0 ? 0 : 1 + depth(n - 1); }

int main(int argc, char **argv) {
  if (argc > 1) return !printf("depth %ld\n", depth(1000000));
  long sum = 0, count = 0;
  for (long i = 0; i < 100000000; i++) sum += i;
  // Each of these passes makes closures and a frame.
  for (long i = 0; i < 2000000; i++) {
    if (parity(i)) count++;
    count++;
  }
  printf("%ld %ld\n", sum, count);
}
