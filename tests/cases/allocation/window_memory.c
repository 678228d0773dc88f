// MPI's window allocators return their memory through an argument.
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  double *own, *shared;
  MPI_Win first, second;
  MPI_Win_allocate(8 * sizeof(double), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &own, &first);
  MPI_Win_allocate_shared(8 * sizeof(double), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &shared, &second);
  MPI_Bcast(own, 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast(own, 8, MPI_LONG, 0, MPI_COMM_WORLD);    // expect: buffer-type
  MPI_Bcast(shared, 8, MPI_LONG, 0, MPI_COMM_WORLD); // expect: buffer-type
  MPI_Win_free(&second);
  MPI_Win_free(&first);
  MPI_Finalize();
  return 0;
}
