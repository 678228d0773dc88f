// A call through a pointer leads to a function that jumps to MPI.
// built: plain
#include <mpi.h>

static struct {
  void *data;
  int count;
} halo;

static void exchange(void) {
  MPI_Bcast(halo.data, halo.count, MPI_INT, 0, MPI_COMM_WORLD); // expect: buffer-type
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  void (*volatile step)(void) = exchange;
  float edge[6] = {0};
  halo.data = edge;
  halo.count = 6;
  step();
  MPI_Finalize();
  return 0;
}
