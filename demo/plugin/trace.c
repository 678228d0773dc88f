/* Adds up a diagonal of a matrix and of its transpose. With an argument, it takes one that is too far right. */
#include "strided.h"

#include <stdio.h>

STRIDED(matrix, double, 2)

static double diagonal(struct matrix a, int shift) {
  double sum = 0;
  for (int i = 0; i < 3; i++)
    sum += *matrix_at(a, i, i + shift);
  return sum;
}

int main(int argc, char **argv) {
  (void)argv;
  double storage[12];
  struct matrix view = {storage, {3, 4}, {4, 1}};
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 4; j++)
      *matrix_at(view, i, j) = 10 * i + j;
  printf("upper diagonal: %g\n", diagonal(view, argc));

  view = (struct matrix){storage, {4, 3}, {1, 4}};
  printf("last of the transpose: %g\n", *matrix_at(view, 3, 2));
  return 0;
}
