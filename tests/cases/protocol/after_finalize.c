// Few calls are allowed before MPI_Init and after MPI_Finalize.
// ranks: 1
#include <mpi.h>

int main(int argc, char **argv) {
  int flag;
  MPI_Initialized(&flag);
  MPI_Init(&argc, &argv);
  MPI_Finalize();
  MPI_Finalized(&flag);
  MPI_Barrier(MPI_COMM_WORLD); // expect: call-order
  return 0;
}
