// MPI ends the job over this broadcast.
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, values[4] = {0};
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int round = 0; round < 3; round++)
    MPI_Bcast(values, rank && round == 2 ? 2 : 4, MPI_INT, 0, MPI_COMM_WORLD); // expect: collective-mismatch
  MPI_Finalize();
  return 0;
}
// CHECK: MPI_Bcast has 4 x MPI_INT on rank 0, but 2 x MPI_INT on rank 1
