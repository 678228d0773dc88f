// Memory from MPI has the type of its pointer, unless displacements count bytes. The target hears of each put only after
// it has freed the window.
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, *header;
  double *field, value = 1;
  long count = 1;
  MPI_Win uniform, mixed;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(64, sizeof *field, MPI_INFO_NULL, MPI_COMM_WORLD, &field, &uniform);
  MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &header, &mixed);
  if (rank == 0) {
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, uniform);
    MPI_Put(&count, 1, MPI_LONG, 1, 3, 1, MPI_LONG, uniform); // expect: buffer-type
    MPI_Win_unlock(1, uniform);
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, mixed);
    MPI_Put(&value, 1, MPI_DOUBLE, 1, 16, 1, MPI_DOUBLE, mixed);
    MPI_Win_unlock(1, mixed);
  }
  MPI_Win_free(&uniform);
  MPI_Win_free(&mixed);
  return MPI_Finalize();
}
