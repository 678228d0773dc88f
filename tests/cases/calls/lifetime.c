// Memory that is dead before a call, or dies under a request or a window.
// CHECK: error[buffer-lifetime]: `int[4]` was freed while MPI_Irecv still uses it
// CHECK: posted as argument `buf` of MPI_Irecv at {{.*}}lifetime.c:18
// CHECK: freed at {{.*}}lifetime.c:19
#include <mpi.h>
#include <stdlib.h>

static int *room(void) { return calloc(4, sizeof(int)); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm self = MPI_COMM_SELF;
  MPI_Request r;
  MPI_Win window;
  int done, kept[4] = {0};

  int *early = room();
  MPI_Irecv(early, 4, MPI_INT, 0, 0, self, &r);
  free(early);
  MPI_Test(&r, &done, MPI_STATUS_IGNORE); // expect: buffer-lifetime
  MPI_Cancel(&r);
  MPI_Wait(&r, MPI_STATUS_IGNORE);

  int *gone = room();
  free(gone);
  MPI_Bcast(gone, 4, MPI_INT, 0, self); // expect: buffer-lifetime

  int *persistent = room();
  MPI_Send_init(persistent, 4, MPI_INT, 0, 1, self, &r);
  free(persistent);
  MPI_Start(&r); // expect: buffer-lifetime
  MPI_Recv(kept, 4, MPI_INT, 0, 1, self, MPI_STATUS_IGNORE);
  MPI_Wait(&r, MPI_STATUS_IGNORE);
  MPI_Request_free(&r);

  int *exposed = room(), *origin = room();
  MPI_Win_create(exposed, 16, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  MPI_Put(origin, 4, MPI_INT, 0, 0, 4, MPI_INT, window);
  free(origin);
  MPI_Win_unlock(0, window); // expect: buffer-lifetime
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_fence(0, window);
  free(exposed);
  MPI_Win_fence(0, window); // expect: buffer-lifetime
  MPI_Win_free(&window);
  MPI_Finalize();
  return 0;
}
