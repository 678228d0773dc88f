// Copies and fills against MPI, under the rules of streams, events and blocking calls.
//
// RUN: source %S/parts/toolkit.sh
// RUN: typeart-mpicc %opt %route %s aware_mpi.o "${static_runtime[@]}" -o static
// RUN: judge %s expect -- %mpirun -np 1 ./static
// CHECK: error[buffer-race]: MPI_Bcast reads `int[64]` in pinned host memory while cudaMemcpyAsync may still write it
// CHECK: error[buffer-race]: cudaMemcpy reads `int[64]` in CUDA device memory while MPI_Irecv still writes it
// RUN: mpicc.%mpi -g %s aware_mpi.o "${shared_runtime[@]}" -Wl,-z,now -o plain
// RUN: judge %s expect -- %mpirun -np 1 ./plain
//
// A library with its own copy of the runtime may have synchronised.
// RUN: echo '__attribute__((section(".nv_fatbin"))) const char kernels[8] = "";' | cc -shared -x c - -o libsolver.so
// RUN: LD_PRELOAD=$PWD/libsolver.so judge %s expect -- %mpirun -np 1 ./static
// CHECK: warning[buffer-race]: MPI_Bcast reads
// CHECK: does not see the GPU calls of libsolver.so
#include <cuda_runtime.h>
#include <mpi.h>

enum { COUNT = 64, BYTES = COUNT * sizeof(int) };
static int *device, *other, *pinned;
static cudaStream_t first, second, apart;
static cudaEvent_t event;
static MPI_Request request;

#define SEND(data, count) MPI_Bcast(data, count, MPI_INT, 0, MPI_COMM_SELF)
#define RECEIVE(data, count) MPI_Irecv(data, count, MPI_INT, 0, 0, MPI_COMM_SELF, &request)

static void download(cudaStream_t stream) { cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyDefault, stream); }
static void cancel(void) { MPI_Cancel(&request), MPI_Wait(&request, MPI_STATUS_IGNORE); }

static void streams(void) {
  download(first);
  SEND(device, COUNT);
  SEND(pinned, COUNT);    // expect: buffer-race
  RECEIVE(device, COUNT); // expect: buffer-race
  cancel();
  cudaStreamSynchronize(second);
  SEND(pinned + 8, 1); // expect: buffer-race
  cudaStreamSynchronize(0);
  SEND(pinned, COUNT);

  download(apart);
  cudaStreamSynchronize(0);
  SEND(pinned, COUNT); // expect: buffer-race
  while (cudaStreamQuery(apart) != cudaSuccess) {}
  SEND(pinned, COUNT);
}

static void events(void) {
  download(apart);
  cudaEventRecord(event, apart);
  cudaMemsetAsync(other, 0, BYTES, apart);
  cudaStreamWaitEvent(first, event, 0);
  SEND(pinned, COUNT); // expect: buffer-race
  cudaStreamSynchronize(first);
  SEND(pinned, COUNT);
  cudaEventSynchronize(event);
  SEND(other, COUNT); // expect: buffer-race
  cudaDeviceSynchronize();
  SEND(other, COUNT);
}

static void blocking_calls(void) {
  int pageable[COUNT] = {0};
  cudaMemcpy(device, pageable, BYTES, cudaMemcpyDefault);
  SEND(device, COUNT);
  cudaMemcpy(other, device, BYTES, cudaMemcpyDefault);
  SEND(other, COUNT); // expect: buffer-race
  cudaMemset(device, 0, BYTES);
  SEND(device, COUNT); // expect: buffer-race
  cudaMemcpy(pageable, device, 4, cudaMemcpyDefault);
  SEND(device, COUNT), SEND(other, COUNT), SEND(pageable, COUNT);
  cudaMemset(pinned, 0, BYTES);
  SEND(pinned, COUNT);
  cudaMemcpyAsync(pinned, pageable, BYTES, cudaMemcpyDefault, apart);
  SEND(pinned, COUNT);
}

static void ranges(void) {
  cudaMemcpy2DAsync(pinned, 32, device, 32, 8, 8, cudaMemcpyDefault, first);
  SEND(pinned + 2, 6);
  SEND(pinned + 2, 7); // expect: buffer-race
  cudaDeviceSynchronize();

  RECEIVE(device, 8);
  cudaMemsetAsync(device + 8, 0, 32, first);
  cudaMemsetAsync(device + 7, 0, 32, first);        // expect: buffer-race
  cudaMemcpy(pinned, device, 4, cudaMemcpyDefault); // expect: buffer-race
  cancel();
}

static void persistent(void) {
  download(first);
  MPI_Recv_init(pinned, COUNT, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  download(first);
  MPI_Start(&request); // expect: buffer-race
  cancel();
  MPI_Request_free(&request);
  cudaDeviceSynchronize();
}

static void captured(void) {
  cudaGraph_t graph;
  cudaStreamBeginCapture(apart, cudaStreamCaptureModeGlobal);
  download(apart);
  cudaStreamEndCapture(apart, &graph);
  SEND(pinned, COUNT);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  if (cudaMalloc((void **)&device, BYTES) || cudaMalloc((void **)&other, BYTES) ||
      cudaMallocHost((void **)&pinned, BYTES) || cudaStreamCreate(&first) || cudaStreamCreate(&second) ||
      cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking) || cudaEventCreate(&event))
    return 1;
  streams(), events(), blocking_calls(), ranges(), persistent(), captured();
  return MPI_Finalize();
}
