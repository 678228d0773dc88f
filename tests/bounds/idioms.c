// What real programs do with indices raises no alarm, and gives the plain compiler's results.
// RUN: %clang -w %s -o plain && ./plain > wanted
// RUN: typeart-clang %opt %route --typeart-bounds -w %s && ./a.out | diff wanted -
// RUN: LD_PRELOAD=libjemalloc.so.2 ./a.out | diff wanted - && echo same
// CHECK: same
#include <setjmp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct old_style { int length; int data[4]; };
struct __attribute__((packed)) packed { char tag; long values[]; };
struct big { int first; double rest[100]; };
struct ends { int values[2]; };
volatile int one = 1;
int left[4] = {1, 2, 3, 4}, right[4] = {5, 6, 7, 8};

__attribute__((noinline)) static int last(const int *end) { return end[-1]; }
__attribute__((noinline)) static int from_one(const int *x, int n) { --x; return x[1] + x[n]; }
__attribute__((annotate("typeart_no_bounds"))) static int flat(int grid[2][3]) { return grid[0][3 + one]; }
static struct ends made(void) { return (struct ends){{7, 8}}; }
static int next(void) { static int calls; return calls++; }
static void show(long value) { printf("%ld\n", value); }

int main(int argc, char **argv) {
  int a[4] = {1, 2, 3, 4}, b[4] = {5, 6, 7, 8}, grid[2][3] = {1, 2, 3, 4, 5, 6};
  show(&a[3 + one] - a + (&grid[1 + one][0] - grid[0]) + (grid[1 + one] - grid[0]));
  show(last(a + 4) + last(b + 4) + last(left + 4) + last(right + 4));
  show(from_one(a, 4) + from_one(b, 4) + from_one(left, 4) + from_one(right, 4));
  show(flat(grid) + made().values[one] + "text"[one] + (int[]){1, 2}[one] + (argv[0][0] != 0));

  int *first = calloc(4, sizeof(int)), *second = calloc(4, sizeof(int));
  char *untracked = realpath("/", NULL);
  show(last(first + 4) + last(second + 4) + from_one(second, 4) + untracked[one - 1]);
  first[next()] = 5, first[next()]++, first[next()] += first[0];
  show(first[0] * 100 + first[1] * 10 + first[2] + next());

  struct old_style *old = calloc(1, sizeof *old + 4 * sizeof(int));
  struct packed *packed = calloc(1, sizeof *packed + 2 * sizeof(long));
  struct big *short_one = calloc(1, offsetof(struct big, rest));
  old->data[6 + one] = packed->values[one] = short_one[one - 1].first = 9;
  show(old->data[7] + packed->values[1]);

  for (int length = 2; length < 1000; length *= 2) {
    first = realloc(first, length * sizeof *first);
    first[length - 1] = length;
  }
  int rows = 2 + one, columns = 3 + one, table[rows][columns];
  for (int i = 0; i < rows * columns; i++)
    table[i / columns][i % columns] = i;
  show(table[2][3]);

  static jmp_buf back;
  if (!setjmp(back))
    longjmp(back, second[one] + 1);
  switch (one) {
    int *bypassed;
  case 1:
    bypassed = b;
    show(bypassed[3] + *(bypassed + 5 - 3));
  }
  return 0;
}
