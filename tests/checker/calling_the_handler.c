// A handler that the program calls itself ends the job as it does without the checker.
// RUN: typeart-mpicc %s -o program
// RUN: not typeart run -- %mpirun -np 1 ./program
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Comm copy;
  MPI_Init(&argc, &argv);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_call_errhandler(copy, MPI_ERR_OTHER);
  puts("survived");
  MPI_Finalize();
}
// CHECK-NOT: {{survived|panicked}}
// CHECK: error[mpi-error]: MPI ends the job over MPI_Comm_call_errhandler
