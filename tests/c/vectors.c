// GNU vector types.
// RUN: %S/parts/like-clang %clang %s
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"

typedef int ints __attribute__((vector_size(16)));
typedef unsigned char bytes __attribute__((vector_size(8)));
typedef float floats __attribute__((vector_size(16)));
typedef double doubles __attribute__((vector_size(32)));

static ints constant = {1, 2, 3};
static doubles scaled(doubles v, bytes by) { return v * by[1]; }

#define SHOW(...) do { __typeof__(__VA_ARGS__) shown = (__VA_ARGS__); BYTES(shown); } while (0)

int main(void) {
  ints a = {V(10), -20, 30, 40}, b = constant + 1; floats f = {V(1.5f), 2.5f, -3.5f}; bytes c = (bytes)V(0x0102030405060708);
  SHOW(a + b); SHOW(a / b); SHOW(a % b); SHOW(2 * a); SHOW(-a); SHOW(~a); SHOW(a >> 1); SHOW(b << b); SHOW(a & b); SHOW(c << 5);
  SHOW(a < b); SHOW(f == f); SHOW(c > 4); SHOW(f * f + f); SHOW(-f); SHOW(f / 2); SHOW((ints)f); I((long)c); SHOW(a += b); SHOW(f *= 2);
  a[V(2)] = 5; a[0]++; f[1] += 1; SHOW(a); SHOW(f); I((a + b)[3]); SHOW(a <<= 2);
  SHOW(__builtin_shufflevector(a, b, 7, 0, 5, 2)); SHOW(__builtin_convertvector(f, ints));
  SHOW(scaled(__builtin_convertvector(a, doubles), c)); SHOW(V(1) ? a : b); SHOW((ints){});
}
