// Allocators that are called through pointers are tracked, and the pointers still equal them.
// prints: default hooks
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

struct hooks {
  void *(*allocate)(size_t);
  void *(*resize)(void *, size_t);
  void (*release)(void *);
} hooks = {malloc, realloc, free};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  if (hooks.allocate == malloc) puts("default hooks");
  double *field = hooks.allocate(4 * sizeof(double));
  MPI_Bcast(field, 4, MPI_LONG, 0, MPI_COMM_WORLD); // expect: buffer-type
  field = hooks.resize(field, 400 * sizeof(double));
  MPI_Bcast(field, 400, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast(field, 400, MPI_LONG, 0, MPI_COMM_WORLD); // expect: buffer-type
  hooks.release(field);
  MPI_Finalize();
  return 0;
}
