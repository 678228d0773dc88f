// A block that moves to the stack keeps its type, its end and its site. Those whose faults need the heap stay there.
// flags: --typeart-optimise
#include <mpi.h>
#include <stdlib.h>

static void *checked(size_t bytes) {
  void *block = calloc(1, bytes);
  if (!block) abort();
  return block;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  double *halo = checked(4 * sizeof(double));
  MPI_Send(halo, 4, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  MPI_Bcast(halo, 4, MPI_INT, 0, MPI_COMM_SELF); // expect: buffer-type
  MPI_Bcast(halo, 5, MPI_DOUBLE, 0, MPI_COMM_SELF); // expect: buffer-overflow
  free(halo);

  char *raw = checked(32);
  MPI_Bcast(raw, 4, MPI_DOUBLE, 0, MPI_COMM_SELF);
  free(raw);

  MPI_Request request;
  int *pending = checked(sizeof(int));
  MPI_Irecv(pending, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request); // somewhere: buffer-lifetime
  free(pending);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
// CHECK: error[buffer-type]
// CHECK: `double[4]`
// CHECK: at {{.*}}promoted_blocks.c:7
