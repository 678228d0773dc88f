// A copy of a handle outlives its object, which another datatype keeps alive inside MPI.
// CHECK: MPI_Type_size is given a freed MPI_Datatype for `datatype`
// CHECK: freed at {{.*}}freed_datatype.c:12
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Datatype pair, copy, pairs;
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_contiguous(2, pair, &pairs);
  copy = pair;
  MPI_Type_free(&pair);
  MPI_Type_size(copy, &argc); // expect: invalid-handle
  MPI_Type_free(&pairs);
  MPI_Finalize();
  return 0;
}
