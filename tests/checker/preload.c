// Plain LD_PRELOAD: with instrumentation, without it, in front of another tool, and for the wrong MPI.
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
// RUN: other=$(ls %prefix/lib/libtypeart_mpi_*.so | grep -v %mpi.so | tail -1)
// RUN: not %mpirun -np 1 env LD_PRELOAD=$other ./checked 2>&1
// CHECK: typeart: error: this checker was built for {{.*}}, but the program uses {{.*}}; preload libtypeart_mpi_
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
