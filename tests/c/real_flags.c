// The flags that change real arithmetic change it as they do for Clang.
// RUN: for flags in -ffast-math -ffp-contract=off -ffp-contract=fast -fno-math-errno -fcx-limited-range; do \
// RUN:   mkdir -- ./$flags; (cd ./$flags; %S/parts/like-clang %clang %s -march=native $flags); done
// CHECK-COUNT-5: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"
#include <math.h>

static double unfused(double a, double b, double c) {
#pragma STDC FP_CONTRACT OFF
  return a * b + c;
}

static __attribute__((noinline)) float sum(const float *values, int count) {
  float total = 0;
  for (int i = 0; i < count; i++) total += values[i] * values[i] / 3;
  return total;
}

int main(void) {
  const double tenth = 0.1;
  double a = V(0.1), b = V(10.0), c = V(-1.0);
  float values[1000];
  for (int i = 0; i < 1000; i++) values[i] = V(1.0f) / (i + 1);
  R(a * b + c); R(c + a * b); R(a * b - a * b); R(-(a * b) - c); R(c += a * b); R(tenth * tenth + c);
  R(unfused(a, b, V(-1.0))); R(sum(values, V(1000))); R(sqrt(a) / b); R(pow(a, 2)); R(exp(a) * exp(b));
  C((a + b * 1i) / (c + a * 1i)); C((a + b * 1i) * (c + a * 1i));
}
