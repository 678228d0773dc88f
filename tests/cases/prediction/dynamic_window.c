// A displacement in a dynamic window is an address, and the target may have detached it when it hears of the access.
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, cells[8] = {0}, values[6] = {0};
  MPI_Aint own, other;
  MPI_Win window;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_attach(window, cells, 4 * sizeof(int));
  MPI_Get_address(cells, &own);
  MPI_Sendrecv(&own, 1, MPI_AINT, 1 - rank, 0, &other, 1, MPI_AINT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Win_fence(0, window);
  MPI_Put(values, 4, MPI_INT, 1 - rank, other, 4, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Put(values, 6, MPI_INT, 1 - rank, other, 6, MPI_INT, window); // expect: rma-range
  MPI_Win_fence(0, window);
  MPI_Win_detach(window, cells);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
