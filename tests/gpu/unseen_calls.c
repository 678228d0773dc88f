// As nvcc links it, a program's calls of CUDA pass the checker by. The driver then tells each allocation's size.
// A process without a GPU library sees none of its names.
//
// RUN: source %S/parts/toolkit.sh
// RUN: mpicc.%mpi -g %s aware_mpi.o "${static_runtime[@]}" -o program
// RUN: judge %s expect --reductions -- %mpirun -np 1 ./program
// CHECK: the buffer lies in CUDA device memory
// RUN: llvm-nm -D --defined-only %prefix/lib/libtypeart{_mpi,Runtime}.so | not grep -E ' (cu|hip|omp_)'
#include <cuda_runtime.h>
#include <mpi.h>

int main(int argc, char **argv) {
  int *device;
  MPI_Init(&argc, &argv);
  if (cudaMalloc((void **)&device, 1 << 21))
    return 1;
  MPI_Allreduce(MPI_IN_PLACE, device, 1 << 19, MPI_INT, MPI_SUM, MPI_COMM_SELF);
  MPI_Bcast(device + 1, 1 << 19, MPI_INT, 0, MPI_COMM_SELF); // expect: buffer-overflow
  return MPI_Finalize();
}
