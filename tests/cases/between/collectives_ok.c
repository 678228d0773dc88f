// Ranks may describe one signature differently, and pass anything for what does not count. Strictness changes nothing.
// ranks: 3
// run: --strict
#include <mpi.h>
#include <stddef.h>

#define WORLD MPI_COMM_WORLD

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, counts[] = {0, 2, 4}, pairs[] = {0, 1, 2}, at[] = {0, 4, 8}, out[32] = {0}, in[32];
  MPI_Comm_rank(WORLD, &rank);
  MPI_Datatype column, none = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, 3, MPI_INT, &column), MPI_Type_commit(&column);
  MPI_Request r[2];

  MPI_Bcast(out, rank ? 2 : 1, rank ? MPI_INT : column, 0, WORLD);
  MPI_Gather(rank ? out : MPI_IN_PLACE, rank ? 2 : 9, rank ? MPI_INT : MPI_FLOAT, in, rank ? 7 : 1, rank ? none : MPI_2INT, 0, WORLD);
  MPI_Scatterv(out, rank ? NULL : counts, rank ? NULL : at, MPI_INT, in, rank, MPI_2INT, 0, WORLD);
  MPI_Allgatherv(out, 2 * rank, MPI_INT, in, rank ? counts : pairs, at, rank ? MPI_INT : MPI_2INT, WORLD);
  MPI_Alltoallv(out, counts, at, MPI_INT, in, (int[]){rank, rank, rank}, at, MPI_2INT, WORLD);
  MPI_Alltoall(MPI_IN_PLACE, 0, none, out, 2, MPI_INT, WORLD);
  MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
  MPI_Sendrecv(out, 1, MPI_INT, (rank + 1) % 3, 0, in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);

  // Each communicator has its own order.
  MPI_Comm half, inter, merged;
  MPI_Comm_split(WORLD, rank == 2, -rank, &half);
  MPI_Intercomm_create(half, 0, WORLD, rank == 2 ? 1 : 2, 0, &inter);
  MPI_Intercomm_merge(inter, rank == 2, &merged);
  for (int i = 0; i < 2; i++) {
    if (i == rank % 2) MPI_Ibarrier(merged, r);
    else MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD, r + 1);
  }
  for (int done = 0; !done;) MPI_Test(r, &done, MPI_STATUS_IGNORE);
  MPI_Wait(r + 1, MPI_STATUS_IGNORE);
  MPI_Reduce(out, in, 2, MPI_INT, MPI_SUM, (int[]){MPI_ROOT, MPI_PROC_NULL, 1}[rank], inter);
  MPI_Allgather(out, rank == 2 ? 3 : 1, MPI_INT, in, rank == 2 ? 1 : 3, MPI_INT, inter);

  MPI_Comm_free(&merged), MPI_Comm_free(&inter), MPI_Comm_free(&half), MPI_Type_free(&column);
  MPI_Finalize();
  return 0;
}
