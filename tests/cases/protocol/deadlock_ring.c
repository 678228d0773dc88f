// Every rank receives first.
// ranks: 3
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int token = 0;
  MPI_Recv(&token, 1, MPI_INT, (rank + 2) % 3, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // expect: deadlock
  MPI_Send(&token, 1, MPI_INT, (rank + 1) % 3, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
// CHECK: error[deadlock]: MPI_Recv can never return (ranks 0-2)
// CHECK: note: rank 0 waits for rank 2 in MPI_Recv(source 2, tag 0) at {{.*}}deadlock_ring.c:10
// CHECK-NEXT: note: rank 2 waits for rank 1 in
// CHECK-NEXT: note: rank 1 waits for rank 0 in
