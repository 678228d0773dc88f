// Neighbours differ in their types. A root leaves a broadcast that the other joins only later.
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, two = 2, no = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm line;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &two, &no, 0, &line);
  unsigned char out[8] = {0}, in[8];
  MPI_Datatype type = rank ? MPI_INT : MPI_FLOAT;
  MPI_Neighbor_alltoall(out, 1, type, in, 1, type, line); // expect: collective-mismatch
  MPI_Comm_free(&line);

  if (rank == 1) MPI_Recv(&no, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Bcast(&two, 1, MPI_INT, 0, MPI_COMM_WORLD); // expect: deadlock-possible
  if (rank == 0) MPI_Send(&no, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
