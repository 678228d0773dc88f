// Short messages leave the attached buffer at once. The standard lets them stay until they are received.
// findings: 2
#include <mpi.h>

static char room[2 * (sizeof(int) + MPI_BSEND_OVERHEAD)];
static int value, size, other;

static void receive(int count) {
  while (count--) MPI_Recv(&value, 1, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
  void *detached;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &other);
  other = 1 - other;
  MPI_Buffer_attach(room, sizeof room);
  for (int round = 0; round < 20; round++) {
    for (int i = 0; i < 2; i++) MPI_Bsend(&i, 1, MPI_INT, other, 0, MPI_COMM_WORLD);
    receive(2);
    MPI_Barrier(MPI_COMM_WORLD);
  }

  for (int i = 0; i < 3; i++) MPI_Bsend(&i, 1, MPI_INT, other, 0, MPI_COMM_WORLD); // warn: deadlock-possible
  receive(3);
  MPI_Barrier(MPI_COMM_WORLD);

  MPI_Bsend(&value, 1, MPI_INT, other, 0, MPI_COMM_WORLD); // warn: deadlock-possible
  MPI_Buffer_detach(&detached, &size);
  receive(1);
  return MPI_Finalize();
  // CHECK: its message left the attached buffer before it was received
}
