// Each collective needs exactly as much room as the standard says: `room(n)` holds n ints and no more.
// ranks: 3
#include <mpi.h>
#include <stdlib.h>

// The allocator rounds up, so one int too many does no harm.
static int *room(int n) { return calloc(n, sizeof(int)); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm all = MPI_COMM_WORLD;
  MPI_Request r;
  int rank, ones[] = {1, 1, 1}, at[] = {2, 0, 1}, bytes[] = {8, 0, 4}, shares[] = {1, 2, 0};
  MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT}, mixed[] = {MPI_INT, MPI_FLOAT, MPI_INT};
  MPI_Comm_rank(all, &rank);

  MPI_Scatter(room(rank ? 1 : 3), 1, MPI_INT, room(1), 1, MPI_INT, 0, all);
  MPI_Scatter(room(2), 1, MPI_INT, room(1), 1, MPI_INT, 0, all); // expect: buffer-overflow
  MPI_Scatterv(room(3), rank ? NULL : ones, rank ? NULL : at, MPI_INT, room(1), 1, MPI_INT, 0, all);
  MPI_Gatherv(room(1), 1, MPI_INT, room(2), ones, at, MPI_INT, 1, all); // expect: buffer-overflow
  MPI_Allgather(room(1), 1, MPI_INT, room(3), 1, MPI_INT, all);
  MPI_Iallgather(room(1), 1, MPI_INT, room(2), 1, MPI_INT, all, &r); // expect: buffer-overflow
  MPI_Wait(&r, MPI_STATUS_IGNORE);
  MPI_Alltoall(room(2), 1, MPI_INT, room(3), 1, MPI_INT, all); // expect: buffer-overflow
  MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, room(3), ones, at, MPI_INT, all);
  MPI_Alltoallw(room(3), ones, bytes, ints, room(3), ones, bytes, ints, all);
  MPI_Datatype mine[] = {mixed[rank], mixed[rank], mixed[rank]};
  MPI_Alltoallw(room(3), ones, bytes, mixed, room(3), ones, bytes, mine, all); // expect: buffer-type
  MPI_Reduce_scatter(room(3), room(shares[rank] + !shares[rank]), shares, MPI_INT, MPI_SUM, all);
  MPI_Reduce_scatter(room(2), room(2), shares, MPI_INT, MPI_SUM, all); // expect: buffer-overflow
  MPI_Reduce_scatter_block(room(3), room(1), 1, MPI_INT, MPI_SUM, all);
  MPI_Reduce_scatter_block(MPI_IN_PLACE, room(2), 1, MPI_INT, MPI_SUM, all); // expect: buffer-overflow
  MPI_Exscan(room(2), room(rank ? 2 : 1), 2, MPI_INT, MPI_SUM, all);
  MPI_Scan(room(2), room(1), 2, MPI_INT, MPI_SUM, all); // expect: buffer-overflow

  // Rank 0 faces ranks 1 and 2, so its buffers are the larger ones.
  MPI_Comm side, across;
  MPI_Comm_split(all, rank > 0, rank, &side);
  MPI_Intercomm_create(side, 0, all, rank == 0, 0, &across);
  int remote = rank ? 1 : 2, root = rank == 0 ? 0 : rank == 1 ? MPI_ROOT : MPI_PROC_NULL;
  MPI_Allgather(room(1), 1, MPI_INT, room(remote), 1, MPI_INT, across);
  MPI_Allgather(room(1), 1, MPI_INT, room(1), 1, MPI_INT, across); // expect: buffer-overflow
  MPI_Gather(room(rank ? 1 : 2), 2, MPI_INT, room(rank == 1 ? 2 : 1), 2, MPI_INT, root, across);
  MPI_Bcast(room(rank == 2 ? 1 : 2), 2, MPI_INT, root, across);
  MPI_Comm_free(&across);
  MPI_Comm_free(&side);

  // On an open line the last rank has no upper neighbour, whose block is then left alone.
  MPI_Comm line, star;
  MPI_Cart_create(all, 1, (int[]){3}, (int[]){0}, 0, &line);
  MPI_Neighbor_allgather(room(1), 1, MPI_INT, room(rank == 2 ? 1 : 2), 1, MPI_INT, line);
  MPI_Neighbor_alltoall(room(2), 1, MPI_INT, room(1), 1, MPI_INT, line); // expect: buffer-overflow
  MPI_Comm_free(&line);
  int leaves[] = {1, 2}, centre[] = {0};
  MPI_Dist_graph_create_adjacent(all, rank ? 0 : 2, leaves, ones, rank ? 1 : 0, centre, ones, MPI_INFO_NULL, 0, &star);
  MPI_Neighbor_allgather(room(rank ? 2 : 1), 2, MPI_INT, room(rank ? 1 : 4), 2, MPI_INT, star);
  MPI_Neighbor_allgatherv(room(1), 1, MPI_INT, room(2), ones, at, MPI_INT, star); // expect: buffer-overflow
  MPI_Comm_free(&star);
  MPI_Finalize();
  return 0;
}
