// Optimised, two files' functions can call each other for ever on a small stack.
// with: parts/odd.c
// ranks: 1
#include <mpi.h>

int is_odd(long number);
int is_even(long number) { return number == 0 ? 1 : is_odd(number - 1); }

int main(int argc, char **argv) {
#ifdef __OPTIMIZE__
  long number = 20000000;
#else
  long number = 2000;
#endif
  MPI_Init(&argc, &argv);
  MPI_Bcast(&number, 1, MPI_LONG, 0, MPI_COMM_WORLD);
  return MPI_Finalize() || !is_even(number);
}
