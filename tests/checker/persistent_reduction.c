// A persistent reduction is judged on each round's values.
// RUN: mpicc.%mpi -g %s -o program
// RUN: not typeart run --reductions -- %mpirun -np 2 ./program
// CHECK: error[integer-overflow]: the sum 3000000000 in MPI_Allreduce_init does not fit in MPI_INT (ranks 0-1, 2 times)
#include <mpi.h>
#if MPI_VERSION < 4
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rounds[] = {1, 1500000000, 2}, mine = 2000000000, sum;
  MPI_Request request;
  MPI_Allreduce_init(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  for (int round = 0; round < 3; round++) {
    mine = rounds[round];
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&request);
  MPI_Finalize();
  return 0;
}
