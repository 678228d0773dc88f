// A kernel is accused only if it can write through the argument, and MPI's buffer is the whole allocation.
//
// RUN: source %S/parts/toolkit.sh
// RUN: typeart-mpic++ %opt "${cuda_flags[@]}" %s aware_mpi.o "${static_runtime[@]}" -o program
// RUN: judge %s expect -- %mpirun -np 1 ./program
// CHECK: MPI_Bcast reads `float[64]` in CUDA device memory while a kernel may still write it
// CHECK: a kernel can write `float[64]` in CUDA device memory while MPI_Irecv still writes it
//
// The device's code is Clang's own.
// RUN: device=(%opt --cuda-device-only -nocudainc -nocudalib -I %S/parts -DKERNELS_ONLY -S -x cuda %s)
// RUN: typeart-clang++ --typeart-overflow "${device[@]}" -o ours.ptx; %clang "${device[@]}" -o clangs.ptx
// RUN: grep -q '\.entry' ours.ptx; diff ours.ptx clangs.ptx
#include <cuda_runtime.h>

struct Cell {
  float value;
  __device__ void set(float next) { value = next; }
};

template <class T> __device__ void store(T &place, T value) { place = value; }
__device__ float load(float *from) { return from[threadIdx.x]; }

__global__ void copy(int count, float *to, float *from) {
  if (threadIdx.x < count)
    to[threadIdx.x] = load(from);
}

namespace solver {
template <class T> __global__ void through_calls(const T *from, T *to) {
  T *own = to + threadIdx.x;
  store(*own, from[0]);
}
} // namespace solver

extern "C" __global__ void as_records(float *to, float *unused) { ++((Cell *)to)[threadIdx.x].value; }

__device__ float &own(float *all) { return all[threadIdx.x]; }
template <bool Clears> __global__ void by_accessor(float *to, float *from) {
  float *cursor = from, value = *cursor;
  cursor = &value;
  *cursor += 1;
  own(to) = value;
  if (Clears) own(from) = 0;
}

__global__ void by_method(Cell *to) { to[threadIdx.x].set(1); }

__global__ void with_flag(float *to, volatile int *is_done) { to[threadIdx.x] = 1, *is_done = 1; }
__device__ void publish(int *flag) { asm("membar.sys;"); *flag = 1; }
__global__ void only_flag(int *is_done) { publish(is_done); }

#ifndef KERNELS_ONLY
#include <mpi.h>

#define SEND(data, count) MPI_Bcast(data, count, MPI_FLOAT, 0, MPI_COMM_SELF)

int main(int argc, char **argv) {
  float *a, *b;
  MPI_Request request;
  cudaStream_t stream;
  MPI_Init(&argc, &argv);
  if (cudaMalloc(&a, 256) || cudaMalloc(&b, 256) || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking))
    return 1;
  MPI_Bcast(a, 64, MPI_INT, 0, MPI_COMM_SELF); // expect: buffer-type

  copy<<<1, 32, 0, stream>>>(32, a, b);
  SEND(b, 64), SEND(a + 32, 32);
  cudaStreamSynchronize(0);
  SEND(a, 64); // expect: buffer-race
  cudaStreamSynchronize(stream);
  SEND(a, 64);

  solver::through_calls<<<1, 32>>>(a, b + 1);
  SEND(a, 64);
  SEND(b, 64); // expect: buffer-race
  cudaDeviceSynchronize();

  as_records<<<1, 32>>>(a, b);
  SEND(b, 64);
  SEND(a, 64); // expect: buffer-race
  cudaDeviceSynchronize();

  by_accessor<false><<<1, 32>>>(a, b);
  SEND(b, 64);
  SEND(a, 64); // expect: buffer-race
  by_method<<<1, 32>>>((Cell *)b);
  SEND(b, 64); // expect: buffer-race
  cudaDeviceSynchronize();

  // The host may have polled the flag. The stand-in runs no kernels, so here it does not.
  int *is_done;
  if (cudaMallocHost((void **)&is_done, sizeof *is_done))
    return 1;
  with_flag<<<1, 32>>>(a, is_done);
  SEND(a, 64);
  copy<<<1, 32>>>(32, b, a);
  only_flag<<<1, 1>>>(is_done);
  SEND(b, 64);
  cudaDeviceSynchronize();

  for (int count = 32; count <= 64; count += 32) {
    MPI_Irecv(a + 64 - count, count, MPI_FLOAT, 0, 0, MPI_COMM_SELF, &request);
    if (count == 32)
      copy<<<1, 32>>>(32, a, b);
    else
      copy<<<1, 32>>>(32, a, b); // expect: buffer-race
    cudaDeviceSynchronize();
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
#endif
