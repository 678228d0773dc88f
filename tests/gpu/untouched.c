// No check reads a device's memory, whether or not it knows that it is one's.
//
// RUN: source %S/parts/toolkit.sh
// RUN: cc -c %S/parts/other_devices.c
// RUN: echo 'allocators: [{function: accelerator_allocate, size: 1}]' > typeart.yaml
// RUN: typeart-mpicc %opt %route --typeart-config=typeart.yaml %s other_devices.o aware_mpi.o "${shared_runtime[@]}" -o program
// RUN: judge %s expect --reductions -- %mpirun -np 2 ./program
// CHECK: done
#include <cuda_runtime.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>

void *accelerator_allocate(size_t bytes);

static void use(int *data) {
  MPI_Request request;
  MPI_Ibcast(data, 64, MPI_INT, 0, MPI_COMM_SELF, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, data, 64, MPI_INT, MPI_SUM, MPI_COMM_SELF);
  MPI_Bcast(data, 64, MPI_FLOAT, 0, MPI_COMM_SELF); // expect: buffer-type
}

int main(int argc, char **argv) {
  int *device, *managed, rank, own = INT_MAX, sum;
  MPI_Init(&argc, &argv);
  if (cudaMalloc((void **)&device, 64 * sizeof(int)) || cudaMallocManaged((void **)&managed, sizeof(int), 1))
    return 1;
  use(device);
  use(accelerator_allocate(64 * sizeof(int)));
  use(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

  // A rank whose input is not read still takes part, and nobody judges the sum without it.
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  *managed = -1;
  MPI_Allreduce(rank ? managed : &own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // expect: integer-overflow
  puts("done");
  return MPI_Finalize();
}
