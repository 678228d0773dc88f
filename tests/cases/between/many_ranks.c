// Of 32 ranks, one receives the wrong type, one reduces with another operator, and then all wait in a ring.
// ranks: 32
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, size, sum;
  union { int number; float real; } token;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  MPI_Datatype type = rank == 17 ? MPI_FLOAT : MPI_INT;
  MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &token, 1, type, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // expect: message-type
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, rank == 30 ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD); // expect: collective-mismatch
  MPI_Recv(&token, 1, MPI_INT, previous, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // expect: deadlock
  MPI_Finalize();
  return 0;
}
// CHECK-DAG: error[message-type]: {{.*}} (ranks 16-17)
// CHECK-DAG: error[collective-mismatch]: {{.*}} (ranks 29-31
// CHECK-DAG: error[deadlock]: {{.*}} (ranks 0-31)
