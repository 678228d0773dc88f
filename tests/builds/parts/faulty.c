#include <mpi.h>

int main(int argc, char **argv) {
  float values[4] = {0};
  MPI_Init(&argc, &argv);
  MPI_Bcast(values, 4, argc > 1 ? MPI_INT : MPI_FLOAT, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
