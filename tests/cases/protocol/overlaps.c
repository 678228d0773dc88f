// Buffers of one call, blocks of one buffer, and persistent requests when they start.
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm self = MPI_COMM_SELF;
  static int line[8], other[8];
  MPI_Request r[2];
  MPI_Sendrecv(line, 4, MPI_INT, 0, 0, line + 4, 4, MPI_INT, 0, 0, self, MPI_STATUS_IGNORE);
  MPI_Allgatherv(other, 2, MPI_INT, line, (int[]){2, 2}, (int[]){0, 1}, MPI_INT, MPI_COMM_WORLD); // expect: buffer-overlap
  MPI_Reduce_local(line + 3, line, 4, MPI_INT, MPI_MAX); // expect: buffer-overlap

  MPI_Isend(line, 4, MPI_INT, 0, 0, self, r);
  MPI_Isend(line, 4, MPI_INT, 0, 0, self, r + 1);
  for (int i = 0; i < 2; i++) MPI_Recv(other, 4, MPI_INT, 0, 0, self, MPI_STATUS_IGNORE);
  MPI_Waitall(2, r, MPI_STATUSES_IGNORE);

  MPI_Recv_init(line, 4, MPI_INT, 0, 0, self, r);
  MPI_Send_init(line + 3, 1, MPI_INT, 0, 0, self, r + 1);
  line[3] = 1;
  MPI_Start(r + 1);
  MPI_Recv(other, 4, MPI_INT, 0, 0, self, MPI_STATUS_IGNORE);
  MPI_Wait(r + 1, MPI_STATUS_IGNORE);
  MPI_Startall(2, r); // expect: buffer-overlap
  MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
  MPI_Request_free(r);
  MPI_Request_free(r + 1);
  MPI_Finalize();
  return 0;
}
