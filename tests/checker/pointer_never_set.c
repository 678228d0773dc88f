// The pointer is never set, and lies where an earlier function has left a good one. Off the root it does not count.
// RUN: typeart-mpicc %opt %s -o program
// RUN: not typeart run -- %mpirun -np 2 ./program 2>&1
// CHECK: error[buffer-null]: {{.*}}MPI_Gather{{.*}} (rank 0)
#include <mpi.h>

static int data[2];

__attribute__((noinline)) static void gather(int rank, int forgets) {
  int *all;
  if (!forgets) all = data;
  MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int forgets = 0; forgets < 2; forgets++) gather(rank, forgets);
  return MPI_Finalize();
}
