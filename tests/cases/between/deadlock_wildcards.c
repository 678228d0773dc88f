// Rank 0 would be content with any message but the one that it is sent. Rank 3 has finished.
// ranks: 4
// prints: printed before the deadlock
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, index, values[2] = {0};
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Request r[2];
  if (rank == 0) {
    printf("printed before the deadlock");
    MPI_Irecv(values, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, r);
    MPI_Irecv(values + 1, 1, MPI_INT, 3, MPI_ANY_TAG, MPI_COMM_WORLD, r + 1);
    MPI_Waitany(2, r, &index, MPI_STATUS_IGNORE); // expect: deadlock
  } else if (rank == 1) {
    MPI_Ssend(values, 1, MPI_INT, 0, 2, MPI_COMM_WORLD);
  } else if (rank == 2) {
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
// CHECK: note: rank 0 waits for any of ranks 1-3 in MPI_Waitany(source any, tag 1)
// CHECK-NEXT: note: rank 1 waits for rank 0 in MPI_Ssend(dest 0, tag 2) at {{.*}}.c:18
// CHECK-NEXT: note: rank 2 waits for ranks 0-1, 3 in MPI_Barrier at {{.*}}.c:20
// CHECK-NEXT: note: rank 3 waits for ranks 0-2 in MPI_Finalize at {{.*}}.c:22
// CHECK-NEXT: note: rank 1 sent rank 0 a message with tag 2, which no receive matches, at {{.*}}.c:18
