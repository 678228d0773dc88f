// Nothing may follow a `musttail` call. What the passes put there is counted, and raises no false error.
// RUN: typeart-mpicxx %opt --typeart-stats %s -o program
// RUN: typeart run -- %mpirun -np 1 ./program
// CHECK: dropped: 1 insertions
// CHECK: no findings
#include <cstdlib>
#include <mpi.h>

static void *scratch;

__attribute__((noinline)) int share(void *buffer) { return MPI_Bcast(buffer, 2, MPI_INT, 0, MPI_COMM_SELF); }
__attribute__((noinline)) int share_scratch(void *) { [[clang::musttail]] return share(scratch); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  scratch = static_cast<double *>(std::calloc(2, sizeof(double)));
  share_scratch(nullptr);
  return MPI_Finalize();
}
