// What is left behind must neither hide other faults nor keep the job from ending.
#include <mpi.h>
#include <stdlib.h>

enum { LARGE = 1 << 20 };

int main(int argc, char **argv) {
  int rank, value = 0, spare;
  float real;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Request request;
  MPI_Irecv(&spare, 1, MPI_INT, 1 - rank, 9, MPI_COMM_WORLD, &request);
  MPI_Cancel(&request);
  MPI_Request_free(&request);
  if (rank == 0) {
    MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Send(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD); // expect: message-unreceived
    MPI_Buffer_attach(malloc(2 * LARGE), 2 * LARGE);
    MPI_Bsend(calloc(LARGE, 1), LARGE, MPI_BYTE, 1, 2, MPI_COMM_WORLD); // expect: message-unreceived
  } else {
    MPI_Recv(&real, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // expect: message-type
    MPI_Message message;
    MPI_Mprobe(0, 1, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
}
