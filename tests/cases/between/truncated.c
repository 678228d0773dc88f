// MPI ends the job over this message, which is like those before it and so has not been announced.
#include <mpi.h>

int main(int argc, char **argv) {
  int provided, rank, values[4] = {0};
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int round = 0; round < 5; round++) {
    MPI_Request request;
    if (rank == 0) MPI_Isend(values, 4, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    else MPI_Irecv(values, round == 3 ? 2 : 4, MPI_INT, 0, 0, MPI_COMM_WORLD, &request); // expect: message-truncated
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
// CHECK: note: rank 0 sends {{(up to )?}}4 x MPI_INT with MPI_Isend at {{.*}}truncated.c:10
