// Integers are carved out of a block of doubles, by a cast in the call, in a caller, or into a variable.
// built: plain
// untracked: allowed
#include <mpi.h>
#include <stdlib.h>

double *work;

__attribute__((noinline)) static void share(void *data) {
  MPI_Bcast(data, 10, MPI_INT, 0, MPI_COMM_WORLD);
  work[0]++;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  work = calloc(20, sizeof *work);
  MPI_Bcast((int *)(work + 10), 10, MPI_INT, 0, MPI_COMM_WORLD);
  share((int *)(work + 10));
  int *counts = (int *)(work + 10);
  MPI_Bcast(counts, 10 + (work[1] > 0), MPI_INT, 0, MPI_COMM_WORLD);
  free(work);
  return MPI_Finalize();
}
