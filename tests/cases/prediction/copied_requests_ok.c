// Both sends may get one handle, so nothing tells which the first wait is for.
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, value = 0;
  MPI_Request requests[2], request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) {
    for (int tag = 0; tag < 2; tag++) {
      MPI_Isend(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &request);
      requests[tag] = request;
    }
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_INT, 0, 2, MPI_COMM_WORLD);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  } else {
    for (int tag = 1; tag <= 3; tag++) MPI_Recv(&value, 1, MPI_INT, 1, tag % 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
