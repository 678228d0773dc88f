// The last request takes the place of the one that has ended. Sends that repeat all have one handle.
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, values[3], arrived[3];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int round = 0; round < 20; round++) {
    MPI_Request sends[3], receives[3];
    int *sent[3], index;
    for (int i = 0; i < 3; i++) {
      MPI_Irecv(&arrived[i], 1, MPI_INT, 1 - rank, i, MPI_COMM_WORLD, &receives[i]);
      values[i] = round;
      MPI_Isend(sent[i] = &values[i], 1, MPI_INT, 1 - rank, i, MPI_COMM_WORLD, &sends[i]);
    }
    for (int left = 3; left > 0; left--) {
      MPI_Waitany(left, sends, &index, MPI_STATUS_IGNORE);
      *sent[index] = -1;
      sends[index] = sends[left - 1], sent[index] = sent[left - 1];
    }
    MPI_Waitall(3, receives, MPI_STATUSES_IGNORE);
  }
#if MPI_VERSION >= 4
  // MPICH leaves this status empty.
  MPI_Request request;
  MPI_Isendrecv(&rank, 1, MPI_INT, 1 - rank, 5, arrived, 1, MPI_INT, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
#endif
  return MPI_Finalize();
}
