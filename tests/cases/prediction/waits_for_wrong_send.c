// Rank 0 takes the first message last. MPI may give both sends one handle.
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, value = 0;
  MPI_Request requests[2];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) {
    MPI_Isend(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]); // expect: deadlock-possible
    MPI_Isend(&value, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Ssend(&value, 1, MPI_INT, 0, 2, MPI_COMM_WORLD);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  } else {
    for (int tag = 1; tag <= 3; tag++) MPI_Recv(&value, 1, MPI_INT, 1, tag % 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
