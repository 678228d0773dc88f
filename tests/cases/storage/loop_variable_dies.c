// A variable of a loop keeps its record from pass to pass, and still dies under a request.
// allow: request-lost buffer-overlap buffer-modified
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Request request;
  MPI_Init(&argc, &argv);
  for (int pass = 0; pass < argc + 2; pass++) {
    {
      int count = pass;
      MPI_Bcast(&count, 1, MPI_FLOAT, 0, MPI_COMM_SELF); // expect: buffer-type
      MPI_Isend(&count, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    }
    int received;
    MPI_Recv(&received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE); // somewhere: buffer-lifetime
  }
  return MPI_Finalize();
}
