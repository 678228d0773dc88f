// Stack variables are known exactly while they live, however the optimiser has moved them.
// RUN: typeart-clang %opt %route %s -o program && ./program
// RUN: typeart-clang -O2 -flto %route %s -o program && test "$(./program)" = done
// CHECK: done
#include "parts/show.h"
#include <alloca.h>
#include <setjmp.h>

static const void *volatile seen;

__attribute__((always_inline)) static inline void inlined(void) {
  short values[5];
  REQUIRE(has_type(seen = values, TYPEART_INT16, 5));
}

// The arrays of the two blocks may share their place in the frame.
static void shared_slot(int which) {
  if (which) {
    double reals[16];
    REQUIRE(has_type(seen = reals, TYPEART_DOUBLE, 16));
  } else {
    int integers[32];
    REQUIRE(has_type(seen = integers, TYPEART_INT32, 32));
  }
}

static void run_time_lengths(int longest) {
  for (int length = longest; length > 0; length--) {
    float matrix[length][3];
    REQUIRE(has_type(seen = matrix, TYPEART_FLOAT, 3 * length));
  }
  REQUIRE(!has_type(seen, TYPEART_FLOAT, 3));
}

__attribute__((noinline)) static void stack_blocks(int length) {
  long *fixed = alloca(4 * sizeof *fixed), *varying = alloca(length * sizeof *varying);
  REQUIRE(has_type(seen = fixed, TYPEART_INT64, 4) && has_type(varying, TYPEART_INT64, length));
}

struct large {
  int tag;
  double values[6];
};

__attribute__((noinline)) static void by_value(struct large copy) {
  seen = copy.values;
#ifndef __aarch64__ // There it is an unnamed copy in the caller's frame.
  REQUIRE(has_type(seen, TYPEART_DOUBLE, 6));
#endif
}

static void recurse(int depth, const int *outermost) {
  int own[2] = {depth};
  if (depth > 0) recurse(depth - 1, outermost ? outermost : own);
  REQUIRE(has_type(own, TYPEART_INT32, 2) && (!outermost || has_type(outermost, TYPEART_INT32, 2)));
}

static jmp_buf escape;

__attribute__((noinline)) static void jump_out(void) {
  char text[64];
  REQUIRE(has_type(seen = text, TYPEART_INT8, 64));
  longjmp(escape, 1);
}

int main(int argc, char **argv) {
  double outer[3];
  inlined();
  REQUIRE(!has_type(seen, TYPEART_INT16, 5));
  for (int which = 0; which < 2 * argc; which++) shared_slot(which);
  run_time_lengths(argc + 3);
  stack_blocks(argc + 6);
  REQUIRE(!has_type(seen, TYPEART_INT64, 4));
  by_value((struct large){0});
  REQUIRE(is_unknown(seen));
  recurse(30000, NULL);
  if (!setjmp(escape)) jump_out();
  REQUIRE(!has_type(seen, TYPEART_INT8, 64) && has_type(outer, TYPEART_DOUBLE, 3));
  puts("done");
}
