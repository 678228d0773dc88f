// A request that is seen to be complete orders, though it is ended later. The end of a shift sends nothing.
// flags: --typeart-races --typeart-uninitialised
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, *cell, one = 1, seen = 1, is_done = 0;
  MPI_Win window;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(64, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  MPI_Win_lock_all(0, window);
  if (rank == 0) {
    MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    MPI_Win_flush(1, window);
    MPI_Send(0, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Irecv(0, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    while (!is_done) MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
    MPI_Win_sync(window);
    seen = *cell;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);

  double shifted;
  if (rank == 0) shifted = 1;
  int to = rank == 0 ? 1 : MPI_PROC_NULL, from = rank == 1 ? 0 : MPI_PROC_NULL;
  MPI_Sendrecv_replace(&shifted, 1, MPI_DOUBLE, to, 0, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return seen != 1;
}
