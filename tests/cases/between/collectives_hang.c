// The ranks hang in different collectives, which have each been seen before.
// somewhere: collective-mismatch
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, value = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int round = 0; round < 3; round++) {
    MPI_Request request;
    if (round < 2 || rank == 0) MPI_Ibarrier(MPI_COMM_WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
// CHECK: error[collective-mismatch]: rank {{.}} calls MPI_{{Ibarrier|Bcast}} where rank {{.}} calls MPI_
// CHECK: note: rank {{.}} calls MPI_{{.*}} at {{.*}}collectives_hang.c:1{{[12]}}
// CHECK: typeart: 1 error;
