// Synchronisation that looks right, and does not order a put before a load.
// flags: --typeart-races
// CHECK: error[rma-race]: a load and MPI_Put access the same bytes of a window, and nothing orders them
// CHECK: written by MPI_Put on rank 0
#include <mpi.h>

static volatile int sink;

int main(int argc, char **argv) {
  int rank, *cells, one = 1, token = 0, other, unit;
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Group all, peer;
  MPI_Win window;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(world, &rank);
  MPI_Win_allocate(4 * sizeof(int), sizeof(int), MPI_INFO_NULL, world, &cells, &window);

  MPI_Win_lock_all(0, window);
  if (rank == 0) MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
  MPI_Win_flush_local_all(window);
  MPI_Barrier(world);
  if (rank == 1) sink = cells[0]; // expect: rma-race

  if (rank == 0) MPI_Put(&one, 1, MPI_INT, 1, 1, 1, MPI_INT, window);
  MPI_Win_unlock_all(window);
  MPI_Bcast(&token, 1, MPI_INT, 1, world);
  if (rank == 1) sink = cells[1]; // expect: rma-race

  other = 1 - rank;
  MPI_Comm_group(world, &all);
  MPI_Group_incl(all, 1, &other, &peer);
  if (rank == 0) {
    MPI_Win_start(peer, 0, window);
    MPI_Put(&one, 1, MPI_INT, 1, 2, 1, MPI_INT, window);
    MPI_Win_complete(window);
    MPI_Barrier(world);
  } else {
    MPI_Win_post(peer, 0, window);
    MPI_Barrier(world);
    sink = cells[2]; // expect: rma-race
    MPI_Win_wait(window);
    sink = cells[2];
  }
  MPI_Group_free(&peer);
  MPI_Group_free(&all);
  MPI_Win_free(&window);

  MPI_Aint size;
  MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, world, &cells, &window);
  MPI_Win_shared_query(window, 0, &size, &unit, &cells);
  cells[1] = rank; // expect: rma-race
  MPI_Win_free(&window);
  return MPI_Finalize();
}
