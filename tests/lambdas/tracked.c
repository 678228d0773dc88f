// With continuations, variables live in a frame on the heap. Each is still tracked by itself.
// RUN: typeart-mpicc %opt --typeart-passes=cps %s -o program; not typeart run -- %mpirun -np 1 ./program
#include <mpi.h>

static void share(int count) {
  int first[4] = {0}, second[4] = {0};
  double line[count];
  for (int i = 0; i < count; i++) line[i] = i;
  MPI_Bcast(second, 4, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Bcast(first, 5, MPI_INT, 0, MPI_COMM_SELF);
  // CHECK: error[buffer-overflow]: {{.*}}`first`
  MPI_Bcast(line, count, MPI_FLOAT, 0, MPI_COMM_SELF);
  // CHECK: error[buffer-type]: MPI_Bcast reads `double` as MPI_FLOAT
  // CHECK-NOT: error[
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  share(3);
  share(4);
  MPI_Finalize();
}
