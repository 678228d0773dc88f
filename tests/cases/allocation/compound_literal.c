#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Bcast((float[]){1, 2}, 2, MPI_FLOAT, 0, MPI_COMM_WORLD);
  MPI_Bcast((float[]){1, 2}, 2, MPI_INT, 0, MPI_COMM_WORLD); // expect: buffer-type
  MPI_Finalize();
  return 0;
}
