// MPI finishes these sends at once and gives them one handle, but each wait frees only its own buffer.
// flags: --typeart-races
// allow: buffer-modified
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, left = 1, right = 2, arrived;
  MPI_Request requests[2];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Request receives[2];
  int from[2];
  for (int tag = 0; tag < 2; tag++) MPI_Irecv(&from[tag], 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, &receives[tag]);
  MPI_Isend(&left, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(&right, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  left = 3;
  right = 4; // expect: buffer-race
  MPI_Status status;
  int is_cancelled;
  MPI_Wait(&requests[1], &status);
  MPI_Test_cancelled(&status, &is_cancelled);
  MPI_Waitall(2, receives, MPI_STATUSES_IGNORE);
  MPI_Finalize();
  return is_cancelled || requests[1] != MPI_REQUEST_NULL || from[1] != 2;
}
