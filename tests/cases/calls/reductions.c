// Each form of reduction is watched, and keeps its wrapped result.
// run: --reductions
// prints: -1294967296 1500000000
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm all = MPI_COMM_WORLD;
  MPI_Request r;
  int rank, big[2] = {1, 1500000000}, sum[2], prefix[2] = {0};
  MPI_Comm_rank(all, &rank);

  MPI_Reduce(big, sum, 2, MPI_INT, MPI_SUM, 1, all); // expect: integer-overflow
  MPI_Exscan(big, prefix, 2, MPI_INT, MPI_SUM, all);
  if (rank == 1) printf("%d %d\n", sum[1], prefix[1]);
  MPI_Scan(big, sum, 2, MPI_INT, MPI_SUM, all);                 // expect: integer-overflow
  MPI_Reduce_scatter_block(big, sum, 1, MPI_INT, MPI_SUM, all); // expect: integer-overflow
  MPI_Reduce_scatter(big, sum, (int[]){0, 2}, MPI_INT, MPI_SUM, all); // expect: integer-overflow
  MPI_Iallreduce(big, sum, 2, MPI_INT, MPI_SUM, all, &r);             // expect: integer-overflow
  MPI_Wait(&r, MPI_STATUS_IGNORE);
  MPI_Allreduce(big, sum, 2, MPI_INT, MPI_MAX, all);
  MPI_Reduce_local(big, sum, 2, MPI_INT, MPI_SUM); // expect: integer-overflow

  long factor = 1L << 32, lowest = rank ? -(1L << 31) : 1L << 32;
  MPI_Allreduce(MPI_IN_PLACE, &factor, 1, MPI_LONG, MPI_PROD, all); // expect: integer-overflow
  MPI_Allreduce(MPI_IN_PLACE, &lowest, 1, MPI_LONG, MPI_PROD, all);
  unsigned hash = 4000000000u;
  MPI_Allreduce(MPI_IN_PLACE, &hash, 1, MPI_UNSIGNED, MPI_SUM, all);
  MPI_Finalize();
  return 0;
}
