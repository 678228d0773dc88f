// The optimiser would merge the two calls, and then make a jump of them.
// with: parts/share.c
// somewhere: collective-mismatch
#include <mpi.h>

void share(int is_real);

__attribute__((noinline)) void step(int rank, int *steps) {
  ++*steps;
  if (rank == 0) share(0); // shown: caller
  else share(1); // shown: caller
}

int main(int argc, char **argv) {
  int rank, steps = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  step(rank, &steps);
  return MPI_Finalize();
}
