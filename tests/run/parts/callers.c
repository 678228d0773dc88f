// Two functions make the same mistake through one helper. Each argument names one thing for the last rank to do.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static float values[4];
static volatile int calls;

__attribute__((noinline)) void share(void *data) { MPI_Bcast(data, 4, MPI_INT, 0, MPI_COMM_SELF); }
__attribute__((noinline)) void legacy_io(void) { share(values), calls++; }
__attribute__((noinline)) void solver(void) { share(values), calls++; }

__attribute__((noinline)) void descend(int depth) {
  share(values);
  if (depth) descend(depth - 1), calls++;
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 1; i < argc && rank == size - 1; i++) {
    if (!strcmp(argv[i], "legacy")) legacy_io();
    if (!strcmp(argv[i], "solver")) solver();
    if (!strcmp(argv[i], "recursion")) descend(20);
    if (!strcmp(argv[i], "signedness")) MPI_Bcast(&size, 1, MPI_UNSIGNED, 0, MPI_COMM_SELF);
    if (!strcmp(argv[i], "untracked")) MPI_Bcast(argv[i], 1, MPI_CHAR, 0, MPI_COMM_SELF);
    if (argv[i][0] == '!' && system(argv[i] + 1)) abort();
  }
  return MPI_Finalize();
}
