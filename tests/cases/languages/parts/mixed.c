#include <mpi.h>
#include <stdlib.h>

struct cell {
  int id;
  double value;
};

struct cell *make_cells(void) { return calloc(3, sizeof(struct cell)); }

void share_value(struct cell *one) { MPI_Bcast(&one->value, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD); }
