// A call that has passed many times is judged again when anything that it depends on has changed.
#include <mpi.h>
#include <stdlib.h>

static __attribute__((noinline)) void share(void *values, int count, MPI_Datatype type) {
  MPI_Bcast(values, count, type, 0, MPI_COMM_SELF); // expect: buffer-type buffer-overflow buffer-lifetime
}

static __attribute__((noinline)) void with_floats(void) {
  float values[4] = {0};
  share(values, 4, MPI_INT);
}

static __attribute__((noinline)) void with_ints(void) {
  int values[4] = {0};
  for (int round = 0; round < 4; round++) share(values, 4, MPI_INT);
}

static __attribute__((noinline)) void total(int *values) {
  MPI_Allreduce(MPI_IN_PLACE, values, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // expect: buffer-overlap
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  // Another variable at the same address.
  with_ints();
  with_floats();

  // The same block with another size, and then dead.
  int *block = calloc(8, sizeof *block);
  for (int round = 0; round < 4; round++) share(block, 8, MPI_INT);
  block = realloc(block, 7 * sizeof *block);
  share(block, 8, MPI_INT);
  for (int round = 0; round < 4; round++) share(block, 7, MPI_INT);
  free(block);
  share(block, 7, MPI_INT);

  // A receive that is pending on it.
  int value = 0, token = 0;
  MPI_Request request;
  for (int round = 0; round < 4; round++) total(&value);
  MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  total(&value);
  MPI_Send(&token, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  // A datatype that is freed, and another that gets its handle.
  for (int length = 1; length <= 2; length++) {
    MPI_Datatype row;
    MPI_Type_contiguous(length, MPI_INT, &row);
    MPI_Type_commit(&row);
    for (int round = 0; round < 4; round++) MPI_Bcast(&value, 1, row, 0, MPI_COMM_SELF); // expect: buffer-overflow
    MPI_Type_free(&row);
  }
  MPI_Finalize();
}
// CHECK: error[buffer-overflow]: MPI_Bcast {{.*}}`value`{{.*}}(ranks 0-1, 8 times)
