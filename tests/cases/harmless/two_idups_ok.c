// Open MPI hangs if some ranks let it make progress between the two calls.
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int round = 0; round < 200; round++) {
    MPI_Comm copies[2];
    MPI_Request requests[2];
    MPI_Comm_idup(MPI_COMM_WORLD, &copies[0], &requests[0]);
    MPI_Comm_idup(MPI_COMM_WORLD, &copies[1], &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int copy = 0; copy < 2; copy++) {
      MPI_Bcast(&round, 1, MPI_INT, 0, copies[copy]);
      MPI_Comm_free(&copies[copy]);
    }
  }
  return MPI_Finalize();
}
