// RUN: typeart-clang %opt %route --typeart-call-filter --typeart-bounds --typeart-bounds-recover -w %s
// RUN: %S/parts/findings %s ./a.out > report && grep -A1 '^error\|^all' report
// CHECK: index 4 is past the end of `local`, which has 4 elements
// CHECK: index -1 is before the start of `global`, which has 6 elements
// CHECK: index 3 is past the end of `grid[]`, which has 3 elements
// CHECK: index 3 is past the end of `rows[]`, which has 3 elements
// CHECK: index 5 is past the end of `double[5]`
// CHECK: findings as expected
//
// Without the second flag the program stops before the first access.
// RUN: typeart-clang %opt %route --typeart-bounds -w %s && { ./a.out || echo "status $?"; } 2>&1 | grep -c 'error\|status 66'
// CHECK-NEXT: 2
#include <stdlib.h>

struct cell { int flux[2]; int mass; };
struct message { int length; double data[1]; };
struct mesh { double **rows; };

int global[6];
volatile int one = 1;
volatile double sink;

__attribute__((noinline)) static int on_stack(int *p, int i) { return p[i]; }  // expect: index-out-of-bounds
__attribute__((noinline)) static int in_global(int *p, int i) { return *(p + i); }  // expect: index-out-of-bounds
__attribute__((noinline)) static double third(double *p) { return p[2]; }  // expect: index-out-of-bounds
static double *same(double *p) { return p; }

static void arrays(void) {
  int local[4] = {0}, grid[2][3] = {0}, variable[one + 2];
  struct cell cell = {0};
  sink = local[3 + one];  // expect: index-out-of-bounds
  sink = global[-one];  // expect: index-out-of-bounds
  sink = grid[0][2 + one];  // expect: index-out-of-bounds
  sink = cell.flux[1 + one];  // expect: index-out-of-bounds
  sink = variable[one + 2];  // expect: index-out-of-bounds
  sink = &local[4 + one] == local;  // expect: index-out-of-bounds
  int (*rows)[3] = grid;
  sink = rows[one - 1][2 + one];  // expect: index-out-of-bounds
  const char *literal = "abc";
  sink = literal[3 + one];  // expect: index-out-of-bounds
  sink = on_stack(local, 3 + one);
  sink = in_global(global, 5 + one);
}

static void heap(void) {
  double *p = calloc(5, sizeof *p), *middle = p + 2, *end = p + 5;
  for (int i = 0; i <= 5; i++)
    sink = p[i];  // expect: index-out-of-bounds
  sink = p[-one];  // expect: index-out-of-bounds
  sink = middle[2 + one];  // expect: index-out-of-bounds
  sink = end[one - 1];  // expect: index-out-of-bounds
  sink = same(p)[4 + one];  // expect: index-out-of-bounds
  for (double *walker = p; walker < end; walker++)
    sink = walker[1];  // expect: index-out-of-bounds

  int *counts = calloc(3, sizeof *counts);
  counts[2 + one] += 1;  // expect: index-out-of-bounds
  char *text = calloc(9, 1);
  text[8 + one] = 0;  // expect: index-out-of-bounds

  double *rows[] = {calloc(9, sizeof(double)), p};
  struct mesh mesh = {rows};
  for (int i = 0; i < 2; i++)
    sink = mesh.rows[i][7];  // expect: index-out-of-bounds

  struct message *message = calloc(1, sizeof *message + 2 * sizeof(double));
  for (int i = 0; i < 4; i++)
    sink = message->data[i];  // expect: index-out-of-bounds

  for (int length = 3; length > 1; length--) {
    double *again = calloc(length, sizeof *again);
    sink = again[2];  // expect: index-out-of-bounds
    sink = third(again);
    free(again);
  }
  for (int length = 3; length > 1; length--) {
    p = realloc(p, length * sizeof *p);
    sink = p[2];  // expect: index-out-of-bounds
  }
}

int main(void) {
  arrays();
  heap();
  return 0;
}
