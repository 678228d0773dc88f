#include <mpi.h>
#include <stdio.h>

int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  fputs("profiler saw MPI_Bcast\n", stderr);
  return PMPI_Bcast(buffer, count, datatype, root, comm);
}
