// Plain LD_PRELOAD: with instrumentation, without it, in front of another tool, and for an unknown MPI.
// RUN: checker=%prefix/lib/libtypeart_mpi_%mpi.so
// RUN: typeart-mpicc %s -o checked
// RUN: mpicc.%mpi %s -o plain
// RUN: mpicc.%mpi -shared -fPIC %S/parts/profiler.c -o profiler.so
// RUN: %mpirun -np 1 env LD_PRELOAD=$checker:./profiler.so ./checked 2>&1
// CHECK: error[buffer-type]: MPI_Bcast reads `float` as MPI_INT
// CHECK: preload.c:[[@LINE+20]]
// CHECK: profiler saw MPI_Bcast
// CHECK-NOT: error
// CHECK: finished
// RUN: %mpirun -np 1 env LD_PRELOAD=$checker ./plain 2>&1
// CHECK-NEXT: finished
// RUN: %clang -shared -fPIC %S/parts/foreign_mpi.c -o libforeign.so && %clang %S/parts/foreign_program.c ./libforeign.so
// RUN: not env LD_PRELOAD=$checker ./a.out 2>&1
// CHECK: typeart: error: the program's MPI library {{.*}}libforeign.so (Foreign MPI 1.0) has none of the ABIs
// CHECK-NOT: finished
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  float values[2] = {0};

  // The checker hands the call on to the profiler, whose PMPI_Bcast comes back to the checker.
  // It must not be checked a second time there.

  MPI_Bcast(values, 2, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  fputs("finished\n", stderr);
  return 0;
}
