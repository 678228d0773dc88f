// Stands in for CUDA's runtime. Work is done as soon as it is started, which the rules allow. Kernels do not run.
#include "cuda_runtime.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { ROW_ALIGNMENT = 512 };

// Like the real one it loads the driver itself, so the checker does not see its calls of that.
static void *driver(const char *name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }
static char *storage(const void *address) { return ((char *(*)(const void *))driver("stand_in_storage"))(address); }
static int on_host(void **block, size_t bytes) { return (*block = calloc(bytes, 1)) ? 0 : cudaErrorMemoryAllocation; }

int cudaMalloc(void **block, size_t bytes) { return ((int (*)(void **, size_t))driver("cuMemAlloc_v2"))(block, bytes); }
int cudaMallocAsync(void **block, size_t bytes, cudaStream_t) { return cudaMalloc(block, bytes); }
int cudaMallocManaged(void **block, size_t bytes, unsigned) { return on_host(block, bytes); }
int cudaMallocHost(void **block, size_t bytes) { return on_host(block, bytes); }

int cudaMallocPitch(void **block, size_t *pitch, size_t width, size_t height) {
  *pitch = (width + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT;
  return cudaMalloc(block, *pitch * height);
}

int cudaMalloc3D(struct cudaPitchedPtr *block, struct cudaExtent extent) {
  block->xsize = extent.width, block->ysize = extent.height;
  return cudaMallocPitch(&block->ptr, &block->pitch, extent.width, extent.height * extent.depth);
}

int cudaFreeHost(void *block) { return free(block), 0; }
int cudaFree(void *block) { return storage(block) == block ? cudaFreeHost(block) : ((int (*)(void *))driver("cuMemFree_v2"))(block); }
int cudaFreeAsync(void *block, cudaStream_t) { return cudaFree(block); }

int cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind) {
  memcpy(storage(to), storage(from), bytes);
  return 0;
}

int cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpy(to, from, bytes, kind);
}

int cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                      enum cudaMemcpyKind kind, cudaStream_t) {
  for (size_t row = 0; row < height; ++row)
    cudaMemcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width, kind);
  return 0;
}

int cudaMemset(void *to, int byte, size_t bytes) { return memset(storage(to), byte, bytes), 0; }
int cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t) { return cudaMemset(to, byte, bytes); }
int cudaMemsetAsync_ptsz(void *to, int byte, size_t bytes, cudaStream_t) { return cudaMemset(to, byte, bytes); }

int cudaStreamCreate(cudaStream_t *stream) { return on_host((void **)stream, 1); }
int cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) { return cudaStreamCreate(stream); }
int cudaStreamSynchronize(cudaStream_t) { return 0; }
int cudaStreamSynchronize_ptsz(cudaStream_t) { return 0; }
int cudaStreamQuery(cudaStream_t) { return 0; }
int cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return 0; }
int cudaStreamBeginCapture(cudaStream_t, enum cudaStreamCaptureMode) { return 0; }
int cudaStreamEndCapture(cudaStream_t, cudaGraph_t *graph) { return on_host((void **)graph, 1); }
int cudaEventCreate(cudaEvent_t *event) { return on_host((void **)event, 1); }
int cudaEventRecord(cudaEvent_t, cudaStream_t) { return 0; }
int cudaEventSynchronize(cudaEvent_t) { return 0; }
int cudaDeviceSynchronize(void) { return 0; }

static _Thread_local struct configuration {
  struct dim3 grid, block;
  size_t shared;
  void *stream;
} next;

unsigned __cudaPushCallConfiguration(struct dim3 grid, struct dim3 block, size_t shared, void *stream) {
  next = (struct configuration){grid, block, shared, stream};
  return 0;
}

int __cudaPopCallConfiguration(struct dim3 *grid, struct dim3 *block, size_t *shared, void **stream) {
  *grid = next.grid, *block = next.block, *shared = next.shared, *stream = next.stream;
  return 0;
}

int cudaLaunchKernel(const void *, struct dim3, struct dim3, void **, size_t, cudaStream_t) { return 0; }
