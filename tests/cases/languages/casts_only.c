// Types that no variable has: only casts and compound literals tell.
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>

struct grid {
  long cells;
  float *values;
};

static void allocate(void **block, size_t bytes) { *block = calloc(1, bytes); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  double *block = calloc(8, sizeof(double));
  ((int *)block)[0] = 1;
  MPI_Bcast(block, 16, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Bcast(block, 16, MPI_FLOAT, 0, MPI_COMM_WORLD); // expect: buffer-type

  void *unaligned = calloc(1, 128);
  float *aligned = (float *)(((uintptr_t)unaligned + 63) & ~(uintptr_t)63);
  MPI_Bcast(aligned, 4, MPI_INT, 0, MPI_COMM_WORLD); // expect: buffer-type

  struct grid grid;
  allocate((void **)&grid.values, 32);
  MPI_Bcast(grid.values, 8, MPI_INT, 0, MPI_COMM_WORLD); // expect: buffer-type

  MPI_Bcast((float[]){1, 2}, 2, MPI_INT, 0, MPI_COMM_WORLD); // expect: buffer-type
  MPI_Bcast(&(long){1}, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD); // expect: buffer-type
  MPI_Finalize();
  return 0;
}
