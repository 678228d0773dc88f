// A header of two ints is no array of them, although its payload's elements have its size.
#include <mpi.h>
#include <stdlib.h>

struct header {
  int count, tag;
};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int count = argc + 7, lengths[2] = {2, count};
  struct header *block = calloc(1, sizeof(struct header) + count * sizeof(double));
  MPI_Bcast(block + 1, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Aint offsets[2] = {0, sizeof *block};
  MPI_Datatype whole, parts[2] = {MPI_INT, MPI_DOUBLE};
  MPI_Type_create_struct(2, lengths, offsets, parts, &whole);
  MPI_Type_commit(&whole);
  MPI_Bcast(block, 1, whole, 0, MPI_COMM_WORLD);
  MPI_Type_free(&whole);
  free(block);
  return MPI_Finalize();
}
