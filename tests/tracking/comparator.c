// The conversions in a function that qsort calls back cost no call of the runtime.
// RUN: typeart-clang %route --typeart-stats -c %s
// CHECK: 1 holds
#include <stdlib.h>

static int ascending(const void *left, const void *right) { return *(const int *)left - *(const int *)right; }

int least(void *numbers, int count) {
  qsort(numbers, count, sizeof(int), ascending);
  return *(int *)numbers;
}
