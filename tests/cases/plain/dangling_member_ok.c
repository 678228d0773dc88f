// A member still points to where a block of another type now lies.
// built: plain
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

struct solver {
  double *scratch;
  MPI_Comm comm;
};

__attribute__((noinline)) void *cleared(size_t bytes) { return memset(malloc(bytes), 0, bytes); }

__attribute__((noinline)) void share_and_free(void *data, MPI_Datatype type, struct solver *solver) {
  MPI_Bcast(data, 8, type, 0, solver->comm);
  free(data);
}

__attribute__((noinline)) void step(struct solver *solver) {
  solver->scratch = cleared(600000);
  free(solver->scratch);
  int *ids = cleared(600000);
  share_and_free(ids, MPI_INT, solver);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  struct solver solver = {NULL, MPI_COMM_WORLD};
  step(&solver);
  step(&solver);
  return MPI_Finalize();
}
