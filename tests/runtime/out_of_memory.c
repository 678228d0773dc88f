// When the runtime gets no more memory, blocks go untracked and the program goes on.
// RUN: typeart-clang %opt %route %s -o program
// RUN: ./program
// CHECK: done
#include "parts/show.h"
#include <CallbackInterface.h>
#include <errno.h>
#include <sys/resource.h>

int main(void) {
  enum { BLOCKS = 2000000 };
  char *first = (char *)(1ul << 40);
  __typeart_alloc(first, TYPEART_FLOAT, 2);
  puts("start");
  setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
  errno = EDOM;
  size_t untracked = 0;
  for (size_t index = 1; index < BLOCKS; index++) {
    __typeart_alloc(first + 16 * index, TYPEART_DOUBLE, 2);
    untracked += is_unknown(first + 16 * index);
    REQUIRE(has_type(first + 16 * index, TYPEART_DOUBLE, 2) || is_unknown(first + 16 * index));
    __typeart_alloc(first - 16, 1000 + index, 1);
  }
  REQUIRE(untracked > 0 && errno == EDOM && has_type(first, TYPEART_FLOAT, 2));
  __typeart_free(first);
  REQUIRE(is_unknown(first));
  puts("done");
}
