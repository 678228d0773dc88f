// Collectives that differ, and that MPI completes all the same.
// ranks: 3
#include <mpi.h>

#define WORLD MPI_COMM_WORLD

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, ones[] = {1, 1, 1}, at[] = {0, 1, 2};
  static unsigned char out[64], in[64];
  MPI_Comm_rank(WORLD, &rank);
  MPI_Datatype odd = rank == 2 ? MPI_FLOAT : MPI_INT;
  MPI_Request request;

  MPI_Bcast(in, 2, odd, 0, WORLD);                                          // expect: collective-mismatch
  // CHECK-DAG: MPI_Bcast has 2 x MPI_INT on rank 0, but 2 x MPI_FLOAT on rank 2
  MPI_Bcast(in, 2, rank ? MPI_UNSIGNED : MPI_INT, 0, WORLD);                // warn: collective-mismatch
  MPI_Ireduce(out, in, 1, MPI_INT, rank ? MPI_MIN : MPI_MAX, 0, WORLD, &request); // expect: collective-mismatch
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allgather(out, 1, MPI_FLOAT, in, 1, MPI_INT, WORLD);                  // expect: collective-mismatch
  MPI_Gatherv(out, 1, odd, in, ones, at, MPI_INT, 0, WORLD);                // expect: collective-mismatch
  MPI_Scatterv(out, ones, at, MPI_INT, in, 1, odd, 1, WORLD);               // expect: collective-mismatch
  MPI_Alltoallv(out, ones, at, odd, in, ones, at, odd, WORLD);              // expect: collective-mismatch
  MPI_Bcast(in, 0, MPI_INT, rank == 1, WORLD);                              // expect: collective-mismatch
  // CHECK-DAG: MPI_Bcast has root 0 on rank 0, but root 1 on rank 1

  MPI_Comm half, inter;
  MPI_Comm_split(WORLD, rank == 2, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, rank == 2 ? 0 : 2, 0, &inter);
  MPI_Bcast(in, 1, odd, (int[]){MPI_ROOT, MPI_PROC_NULL, 0}[rank], inter);  // expect: collective-mismatch
  MPI_Comm_free(&inter), MPI_Comm_free(&half);

  if (rank == 1) MPI_Bcast(in, 0, MPI_INT, 1, WORLD);                       // expect: collective-mismatch
  // CHECK-DAG: rank 1 calls MPI_Bcast, but rank 2 never does
  MPI_Finalize();
  return 0;
}
