// A device's memory where MPI would use it on the host. The finding is on disk before MPI crashes.
//
// RUN: source %S/parts/toolkit.sh
// RUN: echo 'int MPIX_Query_cuda_support(void) { return 0; }' > unaware_mpi.c
// RUN: typeart-mpicc %opt %s unaware_mpi.c "${shared_runtime[@]}" -o unaware
// RUN: judge %s refused -- %mpirun -np 1 ./unaware
// CHECK: MPI_Irecv is given `int[4]` in CUDA device memory for `buf`, and this MPI says that it cannot use such memory
// RUN: typeart-mpicc %opt %s aware_mpi.o "${shared_runtime[@]}" -o aware
// RUN: judge %s none -- %mpirun -np 1 ./aware
// RUN: judge %s counts --halt-on-error -- %mpirun -np 1 ./aware counts
// CHECK: MPI_Gatherv is given `int[4]` in CUDA device memory for `recvcounts`, which MPI uses on the host
// RUN: judge %s requests --halt-on-error -- %mpirun -np 1 ./aware requests
// CHECK: in CUDA device memory for `array_of_requests`
#include <cuda_runtime.h>
#include <mpi.h>

int main(int argc, char **argv) {
  int *device, *managed, host = 0, all;
  MPI_Request request, *requests;
  MPI_Init(&argc, &argv);
  if (cudaMalloc((void **)&device, 16) || cudaMallocManaged((void **)&managed, 16, 1) ||
      cudaMalloc((void **)&requests, 2 * sizeof *requests))
    return 1;
  *managed = 1;
  MPI_Gatherv(managed + 1, 1, MPI_INT, &all, managed, &host, MPI_INT, 0, MPI_COMM_SELF);
  MPI_Send(device, 4, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF);
  MPI_Irecv(device, 4, MPI_INT, 0, 0, MPI_COMM_SELF, &request); // refused: invalid-argument
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (argc > 1 && argv[1][0] == 'c')
    MPI_Gatherv(&host, 1, MPI_INT, &all, device, &host, MPI_INT, 0, MPI_COMM_SELF); // counts: invalid-argument
  if (argc > 1 && argv[1][0] == 'r')
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); // requests: invalid-argument
  return MPI_Finalize();
}
