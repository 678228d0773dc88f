// Memory and requests that the program lets go of while MPI may still write.
// flags: --typeart-races
#include <mpi.h>
#include <stdlib.h>

static void expose_local(MPI_Win *window) {
  int local[4] = {0};
  MPI_Win_create(local, sizeof local, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, window);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win window;
  expose_local(&window);
  MPI_Barrier(MPI_COMM_WORLD); // All know from here on that nothing accesses the window.
  MPI_Win_free(&window);
  expose_local(&window);
  MPI_Win_free(&window); // warn: buffer-lifetime

  int *exposed = malloc(4 * sizeof(int)), got[4] = {0};
  for (int i = 0; i < 4; i++) exposed[i] = 7;
  MPI_Win_create(exposed, 4 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Get(got, 4, MPI_INT, 1 - rank, 0, 4, MPI_INT, window);
  got[1] = 42; // expect: buffer-race
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);

  // After a flush the program owns the bytes again, and a second access is MPI's own write.
  MPI_Win_lock(MPI_LOCK_SHARED, 1 - rank, 0, window);
  for (int round = 0; round < 3; round++) {
    got[0] = round;
    MPI_Get(got, 2, MPI_INT, 1 - rank, 0, 2, MPI_INT, window);
    got[2] = round;
    MPI_Win_flush(1 - rank, window);
  }
  MPI_Win_unlock(1 - rank, window);
  MPI_Win_free(&window);

  // The barrier tells the target that the others are done.
  MPI_Win_create(exposed, 4 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  if (rank == 0) {
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
    MPI_Put(got, 4, MPI_INT, 1, 0, 4, MPI_INT, window);
    MPI_Win_unlock(1, window);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  free(exposed);
  MPI_Win_free(&window);

  MPI_Request request;
  MPI_Irecv(got, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
  MPI_Request_free(&request); // warn: request-lost
  MPI_Ssend(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
