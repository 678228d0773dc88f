#include <stdint.h>
#include <stdlib.h>

struct header {
  size_t bytes;
  struct header *next;
};

void *behind_struct(size_t bytes) {
  struct header *header = calloc(1, sizeof *header + bytes);
  header->bytes = bytes;
  return header + 1;
}

size_t size_behind_struct(void *block) { return ((struct header *)block - 1)->bytes; }

char *behind_size(size_t bytes) {
  char *raw = calloc(1, bytes + 16);
  *(size_t *)raw = bytes;
  return raw + 16;
}

int aligned_by_hand(void **result, size_t bytes) {
  void *raw = calloc(1, bytes + 64 + sizeof raw);
  void *aligned = (void *)(((uintptr_t)raw + sizeof raw + 63) & ~(uintptr_t)63);
  ((void **)aligned)[-1] = raw;
  *result = aligned;
  return 0;
}
