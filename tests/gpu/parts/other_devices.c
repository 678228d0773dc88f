// Stands in for HIP, for OpenMP's devices, and for a library that the checker has never heard of.
#include <stddef.h>
#include <sys/mman.h>

static void *reserve(size_t bytes) { return mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

int hipMalloc(void **block, size_t bytes) { return (*block = reserve(bytes)) == MAP_FAILED; }
int hipFree(void *block) { return 0; }
int hipMemsetAsync(void *to, int byte, size_t bytes, void *stream) { return 0; }
int hipDeviceSynchronize(void) { return 0; }
void *omp_target_alloc(size_t bytes, int device) { return reserve(bytes); }
void omp_target_free(void *block, int device) {}
void *accelerator_allocate(size_t bytes) { return reserve(bytes); }
