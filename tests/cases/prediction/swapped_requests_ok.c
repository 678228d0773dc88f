// MPI may give both sends one handle, and the first wait is for the second.
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 20; step++) {
    if (rank == 0) {
      for (int tag = 1; tag <= 3; tag++) MPI_Recv(&value, 1, MPI_INT, 1, tag % 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      continue;
    }
    MPI_Request requests[2], first;
    for (int tag = 0; tag < 2; tag++) MPI_Isend(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[tag]);
    first = requests[0], requests[0] = requests[1], requests[1] = first;
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_INT, 0, 2, MPI_COMM_WORLD);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
