// Each rank waits for an access epoch that the other never starts.
// somewhere: deadlock
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, *cell;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Group world, other;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_excl(world, 1, &rank, &other);
  MPI_Win window;
  MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  MPI_Win_post(other, 0, window);
  MPI_Win_wait(window);
  return MPI_Finalize();
}
