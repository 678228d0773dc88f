#include <mpi.h>
int main(void) {
  float values[4] = {0};
  MPI_Init(0, 0);
  MPI_Bcast(values, 4, MPI_FLOAT, 0, MPI_COMM_WORLD);
  MPI_Bcast(values, 4, MPI_INT, 0, MPI_COMM_WORLD); // the fault
  return MPI_Finalize();
}
