// The second sender waits for a flag in a shared window, so neither wildcard has a choice.
// ranks: 3
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>

int main(int argc, char **argv) {
  int rank, unit, number = 0;
  double real = 0;
  atomic_int *turn;
  MPI_Aint bytes;
  MPI_Win window;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate_shared(sizeof *turn, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &turn, &window);
  MPI_Win_shared_query(window, 0, &bytes, &unit, &turn);
  MPI_Win_lock_all(0, window);
  if (rank == 0) *turn = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    *turn = 1;
    MPI_Recv(&real, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (rank == 1) {
    MPI_Send(&number, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  } else {
    while (!*turn) sched_yield();
    MPI_Send(&real, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
