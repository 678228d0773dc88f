// Characters against other data only warn; null and constant buffers are errors.
#include <mpi.h>
#include <stddef.h>

static const int table[2] = {1, 2};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm self = MPI_COMM_SELF;
  MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN);
  static double values[2];
  static char text[16];
  static unsigned char storage[16];
  MPI_Bcast(values, 16, MPI_CHAR, 0, self); // warn: buffer-type
  MPI_Bcast(text, 2, MPI_DOUBLE, 0, self);  // warn: buffer-type
  MPI_Bcast(text, 3, MPI_DOUBLE, 0, self);  // expect: buffer-overflow
  MPI_Bcast(values, 16, MPI_UNSIGNED_CHAR, 0, self);
  MPI_Bcast(storage, 2, MPI_DOUBLE, 0, self);

  MPI_Request request;
  MPI_Bcast((void *)table, 2, MPI_INT, 0, self);
  MPI_Recv_init((void *)table, 2, MPI_INT, 0, 0, self, &request); // expect: buffer-const
  MPI_Request_free(&request);
  MPI_Send(NULL, 1, MPI_INT, 0, 0, self); // expect: buffer-null
  MPI_Finalize();
  return 0;
}
