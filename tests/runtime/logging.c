// Counters and tracing need no rebuild, and are silent unless asked for.
// RUN: typeart-clang %route %s -o program
// RUN: ./program 2>&1 | count 0
// RUN: PMI_RANK=3 TYPEART_LOG_LEVEL=3 ./program
// RUN: TYPEART_SOFTCOUNTERS=1 TYPEART_LOG_LEVEL=loud ./program
#include <stdlib.h>

int main(void) {
  double *field = malloc(4 * sizeof *field);
  // CHECK: typeart[rank 3]: trace: track heap [[AT:0x[0-9a-f]+]], 32 bytes{{.*}}logging.c:[[@LINE-1]]
  free(field);
  // CHECK: typeart[rank 3]: trace: untrack heap [[AT]], 32 bytes, 4 x double at 0
}
// CHECK: typeart: warning: TYPEART_LOG_LEVEL is `loud`, but must be 0, 1, 2 or 3
// CHECK: typeart: heap: 1 tracked, 1 ended, at most 1 live, 32 bytes in all
