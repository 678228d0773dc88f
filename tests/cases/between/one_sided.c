// The two ends of a one-sided call.
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, *exposed, values[4] = {0}, old[2];
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win window;
  MPI_Win_allocate(64, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Win_fence(0, window);
  MPI_Put(values, 2, MPI_INT, 1 - rank, 0, 1, MPI_2INT, window);
  MPI_Get_accumulate(0, 0, MPI_FLOAT, old, 2, MPI_INT, 1 - rank, 2, 2, MPI_INT, MPI_NO_OP, window);
  MPI_Get(values + 2, 2, MPI_INT, 1 - rank, 4, 2, MPI_FLOAT, window); // expect: message-type buffer-type
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_Finalize();
  return 0;
}
