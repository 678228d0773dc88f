// A frame that an exception has left must not describe what later takes its place.
// plain: parts/plain_stack.c
// untracked: allowed
#include <mpi.h>

extern "C" void share_own_stack();

[[gnu::noinline]] static void attempt(int length) {
  float fixed[512] = {};
  float variable[length];
  MPI_Bcast(fixed, 512, MPI_FLOAT, 0, MPI_COMM_WORLD);
  MPI_Bcast(variable, length, MPI_FLOAT, 0, MPI_COMM_WORLD);
  throw length;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  try {
    attempt(100 * argc);
  } catch (int) {
    share_own_stack();
  }
  MPI_Finalize();
}
