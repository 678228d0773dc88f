// A finding in inlined code shows each call, and an inlined function's variable dies when that function ends.
// flags: --typeart-optimise
#include <mpi.h>

static void share(double *data) {
  MPI_Bcast(data, 4, MPI_FLOAT, 0, MPI_COMM_WORLD); // expect: buffer-type
}

static void share_row(void) {
  double row[4] = {1, 2, 3, 4};
  share(row);
}

static void post(MPI_Request *request) {
  int gone[2];
  MPI_Irecv(gone, 2, MPI_INT, 0, 0, MPI_COMM_SELF, request); // somewhere: buffer-lifetime
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  share_row();
  MPI_Request request;
  post(&request);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
// CHECK: error[buffer-type]
// CHECK: share{{.*}}inlined_stack.c:6
// CHECK-NEXT: share_row{{.*}}inlined_stack.c:11
// CHECK-NEXT: main{{.*}}inlined_stack.c:21
