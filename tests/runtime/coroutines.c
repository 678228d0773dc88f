// Variables on stacks that the program has made from a heap block, a global and a local array.
// RUN: typeart-clang %opt %route %s -o program
// RUN: ./program
// CHECK: done
#include "parts/show.h"
#include <ucontext.h>

enum { COUNT = 3, STACK_BYTES = 1 << 17 };
static ucontext_t scheduler, coroutines[COUNT];
static const void *volatile variables[COUNT];

static void body(int self) {
  double own[self + 1];
  variables[self] = own;
  for (int turn = 0; turn < 2; turn++) {
    float inner[5];
    swapcontext(&coroutines[self], &scheduler);
    REQUIRE(has_type(inner, TYPEART_FLOAT, 5));
  }
}

__attribute__((noinline)) static void resume(int which) {
  short own[2];
  swapcontext(&scheduler, &coroutines[which]);
  REQUIRE(has_type(own, TYPEART_INT16, 2));
}

int main(void) {
  static char global[STACK_BYTES];
  char local[STACK_BYTES];
  char *stacks[COUNT] = {malloc(STACK_BYTES), global, local};
  for (int index = 0; index < COUNT; index++) {
    getcontext(&coroutines[index]);
    coroutines[index].uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = STACK_BYTES};
    coroutines[index].uc_link = &scheduler;
    makecontext(&coroutines[index], (void (*)(void))body, 1, index);
  }
  for (int turn = 0; turn < 2; turn++) {
    for (int index = 0; index < COUNT; index++) resume(index);
    for (int index = 0; index < COUNT; index++) REQUIRE(has_type(variables[index], TYPEART_DOUBLE, index + 1));
  }
  // One coroutine is abandoned, and the others finish.
  free(stacks[0]);
  REQUIRE(is_unknown(variables[0]));
  for (int index = 1; index < COUNT; index++) {
    resume(index);
    REQUIRE(!has_type(variables[index], TYPEART_DOUBLE, index + 1));
  }
  puts("done");
}
