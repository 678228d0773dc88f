// Memory that is freed as early as MPI allows.
#include <mpi.h>
#include <stdlib.h>

static int *room(void) { return calloc(4, sizeof(int)); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, index, done = 0, kept[4], *sent[3];
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm all = MPI_COMM_WORLD;
  MPI_Request r[3];
  int other = 1 - rank;

  // Small sends that finish at once share one handle.
  for (int i = 0; i < 3; i++) MPI_Isend(sent[i] = room(), 4, MPI_INT, other, 0, all, r + i);
  for (int i = 0; i < 3; i++) MPI_Recv(kept, 4, MPI_INT, other, 0, all, MPI_STATUS_IGNORE);
  for (int i = 0; i < 3; i++) {
    MPI_Waitany(3, r, &index, MPI_STATUS_IGNORE);
    free(sent[index]);
  }

  int *released = room(), *polled = room();
  MPI_Irecv(polled, 4, MPI_INT, other, 1, all, r + 1);
  MPI_Issend(released, 4, MPI_INT, other, 1, all, r);
  MPI_Request_free(r);
  while (!done) MPI_Request_get_status(r[1], &done, MPI_STATUS_IGNORE);
  free(polled);
  MPI_Wait(r + 1, MPI_STATUS_IGNORE);
  MPI_Barrier(all);
  free(released);

  int *persistent = room();
  MPI_Send_init(persistent, 4, MPI_INT, other, 2, all, r);
  MPI_Start(r);
  MPI_Recv(kept, 4, MPI_INT, other, 2, all, MPI_STATUS_IGNORE);
  MPI_Wait(r, MPI_STATUS_IGNORE);
  free(persistent);
  MPI_Wait(r, MPI_STATUS_IGNORE);
  MPI_Request_free(r);

  MPI_Win window;
  int *exposed = room(), *flushed = room();
  MPI_Win_create(exposed, 16, 4, MPI_INFO_NULL, all, &window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, window);
  MPI_Rput(flushed, 4, MPI_INT, other, 0, 4, MPI_INT, window, r);
  MPI_Win_flush(other, window);
  free(flushed);
  MPI_Wait(r, MPI_STATUS_IGNORE);
  MPI_Win_unlock(other, window);
  MPI_Barrier(all);
  MPI_Win_fence(0, window);
  MPI_Win_fence(0, window);
  free(exposed);
  MPI_Win_free(&window);
  MPI_Finalize();
  return 0;
}
