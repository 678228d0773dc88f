// A conversion calls the runtime only if some part of the process is a client of the C interface.
// RUN: typeart-clang %opt %route -c %s -o program.o
// RUN: typeart-clang -DCLIENT -c %s -o client.o && typeart-clang program.o client.o -o with_client
// RUN: typeart-clang program.o -o alone && typeart-clang -shared program.o -o library.so
// RUN: TYPEART_SOFTCOUNTERS=1 ./alone && TYPEART_SOFTCOUNTERS=1 ./with_client
// CHECK: types added to live blocks: 0
// CHECK-DAG: block: float x 4;
// CHECK-DAG: block: struct.cell x 2;
// CHECK-DAG: types added to live blocks: 1
#ifdef CLIENT
#include "../runtime/parts/show.h"
void describe(void *block) { SHOW(block); }
#else
#include <stdlib.h>
__attribute__((weak)) void describe(void *block) {}
__attribute__((noinline)) void clear(void *block) { *(float *)block = 0; }

struct cell {
  int id;
  double value[1];
};

int main(void) {
  char *bytes = malloc(16);
  clear(bytes);
  describe(bytes);
  struct cell *cells = malloc(3 * sizeof *cells);
  describe(&cells[1]);
}
#endif
