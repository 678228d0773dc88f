#include <mpi.h>

void share_own_stack(void) {
  long values[256] = {0};
  MPI_Bcast(values, 256, MPI_LONG, 0, MPI_COMM_WORLD);
}
