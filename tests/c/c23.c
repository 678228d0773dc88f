// What C23 added.
// RUN: %S/parts/like-clang %clang %s -std=gnu23
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"
#include <stdarg.h>
#include <stdckdint.h>
#include <tgmath.h>
#undef I
#define I(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

enum colour : unsigned char { RED, BLUE = 255 };
enum answer : bool { NO, YES };
struct point { int x, y; };
constexpr struct point origin = {3, 4};
static const unsigned char own_start[] = {0,
#embed __FILE__ limit(8)
};

#ifdef FOR_GCC
#define sum(a, b) (a + b)
#else
static int sum(...) {
  va_list list;
  va_start(list);
  int total = va_arg(list, int) + va_arg(list, int);
  va_end(list);
  return total;
}
#endif

[[nodiscard]] static int unnamed(int, int second) { return second; }

int main() {
  constexpr double half = 0.5;
  auto deduced = V(3l);
  typeof_unqual(origin) copy = origin;
  typeof(nullptr) null = nullptr;
  int *pointer = null, zeroed[V(5)] = {}, result, scalar = {};
  const char text[] = {
#embed __FILE__ limit(4) suffix(, 0)
  };
  enum colour colour = V(BLUE); enum answer answer = V(1);
  I(sizeof deduced); R(half * deduced); I(copy.y + origin.x); I(pointer == nullptr); I(!null); I(zeroed[4] + scalar); I(++colour);
  I(answer); I(true + true); I(0b1010'1010); I(sum(1, 2)); I(unnamed(1, 2)); BYTES(own_start); S(text);
  I(ckd_mul(&result, deduced, 1 << 30)); I(result); R(sqrt(V(2.0f))); C(sqrt(V(-2.0) + 0i)); I(u8'a');
#ifndef FOR_GCC
  I(3wb + 200uwb);
#endif
  struct point { int x, y; } twin = origin; I(twin.y);
  switch (deduced) { case 3: int declared = 4; I(declared); [[fallthrough]]; default: }
}
