// The macro works in C and C++, asks for no flag, and does nothing under a plain compiler.
// RUN: typeart-clang %opt %route --typeart-call-filter -Wall -Wextra -Werror %s && %S/../bounds/parts/findings %s ./a.out
// CHECK: error[buffer-type]: TYPEART_ASSERT_TYPE reads `int` as `double`
// CHECK: all 4 findings as expected
// RUN: typeart-clang++ %opt --typeart-call-filter -x c++ %s && %S/../bounds/parts/findings %s ./a.out
// CHECK: all 4 findings as expected
// RUN: gcc -std=c89 -pedantic -Wall -Werror -fsyntax-only -x c %prefix/include/typeart/Assertions.h
// RUN: %clang -I %prefix/include/typeart %s -o plain && ./plain
#include <Assertions.h>
#include <stdlib.h>

struct cell { char name[3]; double mass; union { int i; float f; } tag; void *next; unsigned bits : 3; };
struct twin { double a, b; };

static void checkpoint(const void *cells, int count) {
  TYPEART_ASSERT_TYPE(cells, struct cell, count);  // expect: buffer-overflow buffer-type
}

int main(void) {
  static struct cell cells[3];
  int ints[4];
  double *field = (double *)malloc(6 * sizeof *field);
  int calls = 0;
  checkpoint(cells, 3);
  checkpoint(cells, 4);
  checkpoint(field, 1);
  TYPEART_ASSERT_TYPE(ints, double, 1);  // expect: buffer-type
  TYPEART_ASSERT_TYPE(field, struct twin, 3);
  TYPEART_ASSERT_TYPE(field, double[3], 2);
  TYPEART_ASSERT_TYPE(field + calls++, const double, 6);
  TYPEART_ASSERT_TYPE(field, unsigned char, 49);  // expect: buffer-overflow
  TYPEART_ASSERT_TYPE(&cells[1].next, void *, 1);
  free(field);
  return calls != 1;
}
