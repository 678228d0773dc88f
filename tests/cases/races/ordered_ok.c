// Rank 0 puts and rank 1 loads, and each time something else orders the two.
// flags: --typeart-races
// ranks: 3
// untracked: allowed
#include <mpi.h>
#include <stdatomic.h>

static volatile int sink;
static int rank, *cells, one = 1, token;
static MPI_Win window;

static void put(int cell) {
  if (rank != 0) return;
  MPI_Put(&one, 1, MPI_INT, 1, cell, 1, MPI_INT, window);
  MPI_Win_flush(1, window);
}

static void load(int cell) {
  if (rank == 1) sink = cells[cell];
}

int main(int argc, char **argv) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(world, &rank);
  MPI_Win_allocate(16 * sizeof(int), sizeof(int), MPI_INFO_NULL, world, &cells, &window);
  for (int i = 0; i < 16; i++) cells[i] = 0;
  MPI_Win_lock_all(0, window);
  MPI_Barrier(world);

  put(0);
  if (rank != 0) MPI_Recv(&token, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, MPI_STATUS_IGNORE);
  if (rank != 1) MPI_Send(&token, 1, MPI_INT, (rank + 2) % 3, 7, world);
  load(0);

  put(1);
  MPI_Ibcast(&token, 1, MPI_INT, 0, world, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  load(1);

  put(2);
  if (rank == 0) MPI_Recv(&token, 1, MPI_INT, 1, 0, world, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Ssend(&token, 1, MPI_INT, 0, 0, world);
  load(2);

  put(3);
  if (rank == 0) MPI_Accumulate(&one, 1, MPI_INT, 2, 15, 1, MPI_INT, MPI_SUM, window);
  if (rank == 0) MPI_Win_flush_all(window);
  for (int flag = 0; rank == 1 && !flag; MPI_Win_flush_local(2, window))
    MPI_Fetch_and_op(0, &flag, MPI_INT, 2, 15, MPI_NO_OP, window);
  load(3);
  MPI_Win_unlock_all(window);
  MPI_Barrier(world);

  if (rank == 0) {
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
    put(4);
    MPI_Win_unlock(1, window);
  }
  for (int flag = rank == 2; !flag; MPI_Win_unlock(2, window)) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window);
    if (rank == 0) MPI_Put(&one, flag = 1, MPI_INT, 2, 14, 1, MPI_INT, window);
    else MPI_Get(&flag, 1, MPI_INT, 2, 14, 1, MPI_INT, window);
  }
  load(4);
  MPI_Win_free(&window);

  // In a shared window, C's atomics order too.
  MPI_Aint size;
  int unit;
  MPI_Win_allocate_shared(2 * sizeof(int), sizeof(int), MPI_INFO_NULL, world, &cells, &window);
  cells[0] = cells[1] = 0;
  MPI_Barrier(world);
  MPI_Win_shared_query(window, 2, &size, &unit, &cells);
  if (rank == 0) {
    cells[0] = 1;
    atomic_store((atomic_int *)&cells[1], 1);
  }
  while (rank == 1 && !atomic_load((atomic_int *)&cells[1])) MPI_Iprobe(0, 0, world, &unit, MPI_STATUS_IGNORE);
  load(0);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
