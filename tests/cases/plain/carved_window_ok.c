// A window's block holds numbers of another type behind the first.
// built: plain
// untracked: allowed
#include <mpi.h>
#include <stdlib.h>
int main(int c, char **v) {
  MPI_Init(&c, &v);
  int n = 10, one = 1;
  double *values = calloc(n, sizeof(double) + sizeof(int));
  int *flags = (int *)(values + n);
  MPI_Win w;
  MPI_Win_create(values, n * 12, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &w);
  MPI_Win_fence(0, w);
  MPI_Accumulate(&one, 1, MPI_INT, 0, 2 * n, 1, MPI_INT, MPI_SUM, w);
  MPI_Win_fence(0, w);
  MPI_Win_free(&w);
  int bad = flags[0] > 4;
  free(values);
  MPI_Finalize();
  return bad;
}
