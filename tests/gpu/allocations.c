// Each kind of allocation has its type, size, end and residence. Without our compiler it still has all but its type.
//
// RUN: source %S/parts/toolkit.sh
// RUN: cc -shared -fPIC %S/parts/other_devices.c -o libothers.so
// RUN: libraries=(aware_mpi.o "$PWD/libothers.so" -L "$cuda/lib64/stubs" -L "$cuda/lib64" -lcuda)
// RUN: typeart-mpicc %opt %route %s "${libraries[@]}" "${static_runtime[@]}" -o program
// RUN: judge %s expect -- %mpirun -np 1 ./program
// RUN: jq -r '.findings[] | "\(.location.line) \(.message) \(.notes // [] | last)"' report/report.json | sort -n
// CHECK: `float` as MPI_INT the buffer lies in CUDA device memory
// CHECK: managed memory
// CHECK: pinned host memory
// CHECK: HIP device memory
// CHECK: OpenMP device memory
// CHECK: in CUDA device memory was freed while MPI_Ibcast still uses it
//
// RUN: mpicc.%mpi -g -DSIZES_ONLY %s "${libraries[@]}" "${shared_runtime[@]}" -o plain
// RUN: sed 's/expect: buffer-type//' %s > sizes.c
// RUN: judge sizes.c expect -- %mpirun -np 1 ./plain
#include <cuda_runtime.h>
#include <mpi.h>

int cuMemAlloc_v2(unsigned long long *block, size_t bytes), cuMemFree_v2(unsigned long long block);
int hipMalloc(void **block, size_t bytes), hipFree(void *block);
void *omp_target_alloc(size_t bytes, int device), omp_target_free(void *block, int device);

#define SHARE(data, count, type) MPI_Bcast(data, count, type, 0, MPI_COMM_SELF)
#define FITS(data, count) SHARE(data, count, MPI_FLOAT)
#ifdef SIZES_ONLY
#define AS_INTS(data)
#else
#define AS_INTS(data) SHARE(data, 1, MPI_INT)
#endif

int main(int argc, char **argv) {
  float *device, *ordered, *managed, *pinned, *pitched, *hip;
  unsigned long long of_driver;
  struct cudaPitchedPtr volume;
  size_t pitch;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  if (cudaMalloc((void **)&device, 400) || cudaMallocAsync((void **)&ordered, 400, 0) ||
      cudaMallocManaged((void **)&managed, 400, 1) || cudaMallocHost((void **)&pinned, 400) ||
      cudaMallocPitch((void **)&pitched, &pitch, 400, 3) || cudaMalloc3D(&volume, (struct cudaExtent){400, 3, 2}) ||
      cuMemAlloc_v2(&of_driver, 400) || hipMalloc((void **)&hip, 400) || cudaDeviceSynchronize())
    return 1;
  float *target = omp_target_alloc(400, 0);
  int row = pitch / sizeof(float), volume_row = volume.pitch / sizeof(float);
  FITS(device, 100), FITS(ordered, 100), FITS(managed, 100), FITS(pinned, 100), FITS(hip, 100), FITS(target, 100);
  FITS(pitched, 3 * row), FITS(volume.ptr, 6 * volume_row), FITS((void *)of_driver, 100);

  AS_INTS(device);                      // expect: buffer-type
  AS_INTS(ordered);                     // expect: buffer-type
  AS_INTS(pitched + row);               // expect: buffer-type
  AS_INTS((float *)of_driver);          // expect: buffer-type
  FITS(device, 101);                    // expect: buffer-overflow
  FITS(ordered, 101);                   // expect: buffer-overflow
  FITS(pitched, 3 * row + 1);           // expect: buffer-overflow
  FITS(volume.ptr, 6 * volume_row + 1); // expect: buffer-overflow
  FITS((void *)of_driver, 101);         // expect: buffer-overflow
  FITS(managed, 101);                   // expect: buffer-overflow
  FITS(pinned, 101);                    // expect: buffer-overflow
  FITS(hip, 101);                       // expect: buffer-overflow
  FITS(target, 101);                    // expect: buffer-overflow

  MPI_Ibcast((void *)of_driver, 100, MPI_FLOAT, 0, MPI_COMM_SELF, &request);
  cuMemFree_v2(of_driver);
  MPI_Wait(&request, MPI_STATUS_IGNORE); // expect: buffer-lifetime
  cudaFree(device), cudaFreeAsync(ordered, 0), cudaFree(managed), cudaFreeHost(pinned);
  hipFree(hip), omp_target_free(target, 0);
  return MPI_Finalize();
}
