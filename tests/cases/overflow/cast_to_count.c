// An explicit cast is respected, unless its result is passed to MPI as a count or displacement.
// flags: --typeart-overflow=truncation --typeart-overflow-recover
#include <mpi.h>
#include <stddef.h>

static void share(char *text, int count) { MPI_Bcast(text, count, MPI_CHAR, 0, MPI_COMM_WORLD); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  size_t length = ((size_t)1 << 32) * argc + 4;
  char text[4] = "abc", gathered[4];
  int number = (int)length;
  MPI_Bcast(&number, 1, MPI_INT, (int)(length - 4), MPI_COMM_WORLD);
  MPI_Bcast(text, (int)length, MPI_CHAR, 0, MPI_COMM_WORLD); // expect: integer-truncation
  number = (int)length;                                      // expect: integer-truncation
  share(text, number);
  int counts[1] = {4}, displacements[1];
  for (int i = 0; i < argc; i++) displacements[i] = (int)(length - 4); // expect: integer-truncation
  MPI_Gatherv(text, 4, MPI_CHAR, gathered, counts, displacements, MPI_CHAR, 0, MPI_COMM_SELF);
  MPI_Finalize();
  return 0;
}
