// A wrapper's parameter has the name of a member that dangles.
// built: plain
// untracked: allowed
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
typedef struct { int *data; int n; } IntVec;
typedef struct { int kind; union { double *d; float *f; } p; } Field;
static void bcast(void *data, int n, MPI_Datatype t) {
  MPI_Bcast(data, n, t, 0, MPI_COMM_WORLD);
}
int main(int c, char **v) {
  MPI_Init(&c, &v);
  IntVec ids = {calloc(20, sizeof(int)), 20};
  bcast(ids.data, ids.n, MPI_INT);
  free(ids.data);
  Field u = {8, {.d = malloc(10 * sizeof(double))}};
  memset(u.p.d, 1, 10 * sizeof(double));
  bcast(u.p.d, 10, MPI_DOUBLE);
  free(u.p.d);
  MPI_Finalize();
}
