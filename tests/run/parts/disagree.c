// The last rank receives floats for ints. With an argument, all ranks then wait for each other.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, size, sent = 0;
  float received;
  char host[64];
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) MPI_Send(&sent, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD);
  if (rank == size - 1) MPI_Recv(&received, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  gethostname(host, sizeof host);
  if (rank == size - 1) printf("received on %s\n", host);
  if (argc > 1) MPI_Recv(&sent, 1, MPI_INT, (rank + 1) % size, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
