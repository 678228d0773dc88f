// The root keeps its own block, and MPI_Sendrecv_replace sends what it overwrites.
// ranks: 1
// flags: --typeart-uninitialised
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  double *cells;
  MPI_Init(&argc, &argv);
  if (posix_memalign((void **)&cells, 64, sizeof *cells)) return 1;
  MPI_Scatter(cells, 1, MPI_DOUBLE, MPI_IN_PLACE, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Sendrecv_replace(cells, 1, MPI_DOUBLE, 0, 0, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // warn: buffer-uninitialised
  free(cells);
  return MPI_Finalize();
}
