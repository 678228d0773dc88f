// Vectors for integers of any width, and integers that MPI has no datatype for.
#include <mpi.h>

typedef long long integers __attribute__((vector_size(16), may_alias));
typedef float reals __attribute__((vector_size(16)));

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  integers counts[2] = {0};
  MPI_Allreduce(MPI_IN_PLACE, counts, 8, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  unsigned __int128 key = 1;
  MPI_Bcast(&key, 2, MPI_UINT64_T, 0, MPI_COMM_WORLD);
  reals weights = {0};
  MPI_Bcast(&weights, 4, MPI_INT, 0, MPI_COMM_SELF); // expect: buffer-type
  return MPI_Finalize();
}
