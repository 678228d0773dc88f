// Signs and implicit conversions survive the way through LLVM IR, and the compiler's own arithmetic never traps.
// RUN: typeart-clang++ %opt -std=c++17 -w --typeart-overflow=signed,unsigned,divide,shift,truncation --typeart-overflow-recover %s -o program
// RUN: ./program 2>&1 | grep -v '^[0-9 ]*|' | FileCheck %s --implicit-check-not=error
#include <cstdio>
#include <vector>

struct Flags {
  unsigned low : 3;
  int high : 29;
};

constexpr int twice(int number) { return number * 2; }
static_assert(twice(2) == 4);

__attribute__((no_sanitize("signed-integer-overflow"))) static int exempt(int number) { return number * number; }

int main(int argc, char **) {
  int n = 50000 * argc, zero = argc - 1;
  unsigned count = zero;
  long wide = 1L << (40 * argc);
  Flags flags{7, -1};
  flags.high = -n;
  std::vector<short> row(twice(argc));
  switch (n) {
  case twice(1) ... twice(500): return 1;
  }
  std::printf("%d %d %d %td\n", (int)wide, static_cast<short>(n), exempt(n), row.data() - (row.data() + 2));
  unsigned top = 1u << (30 + argc);
  top--;

  // CHECK: error[integer-overflow]: 50000 * 50000 does not fit in int
  // CHECK-NEXT: traps.cpp:[[@LINE+1]]
  int area = n * n;
  // CHECK: error[integer-overflow]: 0 - 1 does not fit in unsigned int
  count--;
  // CHECK: error[integer-overflow]: 4294967295 + 2 does not fit in unsigned int
  count += 2;
  // CHECK: error[integer-truncation]: 1099511627776 does not fit in int
  int narrow = wide;
  // CHECK: error[integer-truncation]: 50000 does not fit in short
  row[0] += n;
  unsigned char bytes[] = {127, 255};
  bytes[zero]++;
  // CHECK: error[integer-truncation]: 256 does not fit in unsigned char
  bytes[argc]++;
  // CHECK: error[integer-overflow]: -(1) does not fit in unsigned int
  count = -count;
  // CHECK: error[integer-shift]
  int shifted = n << (32 * argc);
  // CHECK: error[integer-divide]
  int share = n / zero;
  std::printf("%d %u %d %d %d %u %d\n", area, count, narrow, shifted, share, top, flags.high);
}
