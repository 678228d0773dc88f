// Ranks, tags, counts, outputs and operators. Errors return, so that one run can make many.
#include <mpi.h>
#include <stddef.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm self = MPI_COMM_SELF;
  MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  static int n[2], m[2];
  static double x[1], y[1];
  int found;
  MPI_Datatype type;

  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, self, &found, MPI_STATUS_IGNORE);
  MPI_Iprobe(1, 0, self, &found, MPI_STATUS_IGNORE);           // expect: invalid-argument
  MPI_Send(n, 1, MPI_INT, 0, MPI_ANY_TAG, self);               // expect: invalid-argument
  MPI_Send(n, -1, MPI_INT, 0, 0, self);                        // expect: invalid-argument
  MPI_Bcast(n, 1, MPI_INT, MPI_PROC_NULL, self);               // expect: invalid-argument
  MPI_Comm_rank(self, NULL);                                   // expect: invalid-argument
  MPI_Type_vector(2, -1, 1, MPI_INT, &type);                   // expect: invalid-argument
  MPI_Type_indexed(2, (int[]){1, -1}, n, MPI_INT, &type);      // expect: invalid-argument
  MPI_Allreduce(x, y, 1, MPI_DOUBLE, MPI_BAND, self);          // expect: invalid-argument
  MPI_Allreduce(n, m, 2, MPI_INT, MPI_MAXLOC, self);           // expect: invalid-argument
  MPI_Allreduce(n, m, 1, MPI_2INT, MPI_MAXLOC, self);
  MPI_Allreduce(n, m, 1, MPI_INT, MPI_REPLACE, self);          // expect: invalid-argument
  MPI_Allreduce(n, m, 1, MPI_INT, MPI_OP_NULL, self);          // expect: invalid-handle
  MPI_Send(n, 1, MPI_DATATYPE_NULL, 0, 0, self);               // expect: invalid-handle
  MPI_Barrier(MPI_COMM_NULL);                                  // expect: invalid-handle
  MPI_Finalize();
  return 0;
}
