// Epochs, the target's own size and unit, and an origin buffer that changes too early.
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  static int exposed[16], n[2];
  MPI_Win window;
  MPI_Win_create(exposed, rank ? 16 : 32, rank ? 1 : 4, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Win_fence(0, window);
  MPI_Put(n, 2, MPI_INT, 1 - rank, rank ? 6 : 8, 2, MPI_INT, window);
  n[0]++;
  MPI_Win_fence(0, window);                              // expect: buffer-modified
  if (rank) MPI_Get(n, 2, MPI_INT, 0, 7, 2, MPI_INT, window); // expect: rma-range
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  MPI_Put(n, 0, MPI_INT, 0, 0, 0, MPI_INT, window); // expect: rma-epoch
  MPI_Win_free(&window);
  MPI_Finalize();
  return 0;
}
