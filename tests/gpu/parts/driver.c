// Stands in for CUDA's driver. The host cannot touch the device's memory, whose bytes are kept elsewhere.
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY, MOST_BLOCKS = 256 };

static struct block {
  char *base, *storage;
  size_t bytes;
} blocks[MOST_BLOCKS];

static struct block *find(uintptr_t address) {
  for (struct block *block = blocks; block < blocks + MOST_BLOCKS; ++block)
    if (address - (uintptr_t)block->base < block->bytes)
      return block;
  return NULL;
}

// Where the bytes at an address of the host or the device really are.
char *stand_in_storage(const void *address) {
  struct block *block = find((uintptr_t)address);
  return block ? block->storage + ((const char *)address - block->base) : (char *)address;
}

int cuInit(unsigned flags) { return flags ? INVALID_VALUE : 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = blocks, device; }
int cuCtxSetCurrent(void *context) { return context ? 0 : INVALID_VALUE; }

int cuMemAlloc_v2(unsigned long long *address, size_t bytes) {
  struct block *block = blocks;
  while (block < blocks + MOST_BLOCKS && block->bytes)
    ++block;
  char *base = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED || block == blocks + MOST_BLOCKS)
    return OUT_OF_MEMORY;
  *block = (struct block){base, calloc(bytes, 1), bytes};
  *address = (uintptr_t)base;
  return 0;
}

// The addresses stay reserved, as a driver's do.
int cuMemFree_v2(unsigned long long address) {
  struct block *block = find(address);
  if (!block)
    return INVALID_VALUE;
  free(block->storage);
  block->bytes = 0;
  return 0;
}

// An unknown address is no error, and has zeros for attributes.
int cuPointerGetAttributes(unsigned count, int *attributes, void **values, unsigned long long address) {
  enum { MEMORY_TYPE = 2, IS_MANAGED = 8, IS_LEGACY_IPC_CAPABLE = 10, RANGE_START, RANGE_SIZE, DEVICE = 2 };
  struct block *found = find(address), block = found ? *found : (struct block){0};
  for (unsigned index = 0; index < count; ++index)
    switch (attributes[index]) {
    case MEMORY_TYPE: *(unsigned *)values[index] = found ? DEVICE : 0; break;
    case IS_MANAGED: *(unsigned *)values[index] = 0; break;
    case IS_LEGACY_IPC_CAPABLE: *(unsigned *)values[index] = found != NULL; break;
    case RANGE_START: *(void **)values[index] = block.base; break;
    case RANGE_SIZE: *(size_t *)values[index] = block.bytes; break;
    default: return INVALID_VALUE;
    }
  return 0;
}
