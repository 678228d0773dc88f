// No fault is lost in a call that repeats.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int rank, value = 1, sum, pair[2] = {0}, failures = 0;
  float odd = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (int round = 0; round <= 1000; round++) {
    if (rank == 1 || round == 1000) {
      failures += MPI_SUCCESS !=
          MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // expect: message-type message-truncated deadlock
    } else if (round % 100 == 70) {
      MPI_Send(&odd, 1, MPI_FLOAT, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Send(pair, round == 333 ? 2 : 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    }
    MPI_Op op = rank == 0 && round == 600 ? MPI_MAX : MPI_SUM;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, op, MPI_COMM_WORLD); // expect: collective-mismatch
    if (rank == 1 && round == 999) printf("%d failed\n", failures), fflush(stdout);
  }
  MPI_Finalize();
}
// prints: 1 failed
// CHECK-DAG: MPI_Recv has room for 1 x MPI_INT, but the message is 2 x MPI_INT (ranks 0-1)
// CHECK-DAG: MPI_Recv receives MPI_FLOAT as MPI_INT (ranks 0-1, 10 times)
