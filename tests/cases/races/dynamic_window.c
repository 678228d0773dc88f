// Offsets in a dynamic window are addresses. The owner's store races with the put to the same cell, and no other.
// flags: --typeart-races
// findings: 1
// somewhere: rma-race
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, cells[2] = {0};
  MPI_Aint address;
  MPI_Win window;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_attach(window, cells, sizeof cells);
  MPI_Get_address(&cells[1], &address);
  MPI_Bcast(&address, 1, MPI_AINT, 0, MPI_COMM_WORLD);
  MPI_Win_fence(0, window);
  if (rank == 1) {
    MPI_Put(&rank, 1, MPI_INT, 0, address, 1, MPI_INT, window); // shown: put
  } else {
    cells[0] = 7;
    cells[1] = 7;
  }
  MPI_Win_fence(0, window);
  MPI_Win_detach(window, cells);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
