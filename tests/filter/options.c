// The counts follow the options.
// RUN: counts() { typeart-clang %route --typeart-stats "$@" -c %s 2>&1 | grep -o '\(heap\|stack\|global\): .* tracked' | xargs; }
// RUN: counts
// CHECK: heap: 1 found, 0 filtered, 1 tracked stack: 4 found, 2 filtered, 2 tracked global: 1 found, 0 filtered, 1 tracked
// RUN: counts --typeart-filter-pointer-alloca=false
// CHECK-NEXT: stack: 4 found, 1 filtered, 3 tracked
// RUN: counts --typeart-call-filter
// CHECK-NEXT: stack: 4 found, 3 filtered, 1 tracked global: 1 found, 1 filtered, 0 tracked
// RUN: counts --typeart-call-filter --typeart-call-filter-str='put?'
// CHECK-NEXT: stack: 4 found, 2 filtered, 2 tracked
// RUN: counts --typeart-heap=false --typeart-stack=false
// CHECK-NEXT: heap: 0 found, 0 filtered, 0 tracked stack: 0 found, 0 filtered, 0 tracked global: 1 found
#include <stdio.h>
#include <stdlib.h>

void unknown(void *);
static int counter;

void f(void) {
  char printed[4] = "abc";
  int passed, plain = 1, *block = malloc(4);
  puts(printed);
  unknown(&passed);
  unknown(&block);
  printf("%p %d", (void *)&counter, plain);
}
