#include <mpi.h>

void share(int is_real) {
  static int whole;
  static float real;
  MPI_Bcast(is_real ? (void *)&real : &whole, 1, is_real ? MPI_FLOAT : MPI_INT, 0, MPI_COMM_WORLD);
}
