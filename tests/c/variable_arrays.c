// Variable-length arrays, pointers to them, and alloca.
// RUN: %S/parts/like-clang %clang %s
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"
#include <alloca.h>

static int evaluations;
static int counted(int value) { evaluations++; return value; }

static double trace(int n, double matrix[n][n], int pairs[static n][2]) {
  double sum = sizeof matrix[0] + pairs[n - 1][1];
  for (double (*row)[n] = matrix; row < matrix + n; row++) sum += (*row)[row - matrix];
  return sum;
}

int main(void) {
  int n = V(3), m = V(4);
  double square[n][n]; int pairs[n][2]; short cube[2][counted(n)][counted(m)];
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) square[i][j] = 10 * i + j, pairs[i][j % 2] = i;
  R(trace(n, square, pairs)); I(sizeof cube); I(sizeof cube[0]); I(sizeof **cube); I(evaluations); I(sizeof pairs[0]);
  I(&cube[1][2][3] - &cube[0][0][0]); I(&cube[1] - cube); I((char *)(&cube + 1) - (char *)cube); I(_Alignof(short[n]));
  typedef char row[counted(m)];
  m = 100;
  row a, b[2], *p = b; __typeof__(b) c; I(sizeof a + sizeof b + sizeof c); I(evaluations);
  I((char *)++p - (char *)b); p -= 1; I(p == b); p += n - 1; I(p - b); I(sizeof(int[counted(n)][2])); I(sizeof *(p--)); I(p - b);
  void *block = alloca(sizeof(long[n][m])); long (*view)[m] = block;
  view[2][99] = 5; I(((long (*)[counted(50)])block)[5][49]); I(evaluations); I((long)block % 16);
  I((long)__builtin_alloca_with_align(n, 1024) % 128); int (*none)[n][m] = 0; I(sizeof *none);
  // Without a restore on each way out, these would exhaust the stack.
  for (int i = 0; i < 100000; i++) { volatile char big[V(100000)]; big[0] = i; if (i % 2) continue; }
  int i = 0;
again: { volatile char big[V(100000)]; big[0] = i; if (++i < 100000) goto again; }
  I(i);
}
