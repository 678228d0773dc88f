// The source that the sample's findings point into. It is never built.
#include <mpi.h>
#include <stdlib.h>

struct cell { int id; double mass; float flux[3]; };

static MPI_Comm comm;

static void send_flux(struct cell *cells, int i, int right) {
  MPI_Send(cells[i].flux, 3, MPI_DOUBLE, right, 0, comm);
}

void *from_library(void);

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  struct cell *cells = calloc(200, sizeof *cells);
  send_flux(cells, 17, 1);
  MPI_Recv(from_library(), 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
