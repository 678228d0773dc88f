// A library without debug information frees the block that it is given, and gets its address again.
// built: plain
// plain: ../allocation/parts/plain_library.c
#include <mpi.h>
#include <stdlib.h>

void library_recycles(void *block);

int main(void) {
  MPI_Init(0, 0);
  float *block = calloc(500, sizeof *block);
  library_recycles(block);
  return MPI_Finalize();
}
