// Real and complex results are Clang's to the last bit, and products are fused where Clang fuses them.
// RUN: for flags in -O0 -O2 '-O2 -ffp-contract=off'; do \
// RUN:   %clang -w $flags %s -lm -o plain && typeart-clang --typeart-route=source -w $flags %s -lm -o ours; \
// RUN:   ./plain > expected && ./ours | diff expected - && wc -l < expected; done
// RUN: fused() { "$@" -w -O1 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | sed -n '/^define.*@fusing(/,/^}/p' | grep -oE 'fmuladd|fmul|fadd|fsub|fdiv'; }
// RUN: fused %clang > expected && fused typeart-clang --typeart-route=source | diff expected - && grep -c fmuladd expected
// CHECK-COUNT-3: {{^}}2048{{$}}
// CHECK-NEXT: {{^}}9{{$}}
#include <complex.h>
#include <math.h>
#include <stdio.h>

void fusing(double *r, double a, double b, double c) {
  double kept;
  r[0] = a * b + c;
  r[1] = c - a * b;
  r[2] = a * b - b * c;
  r[3] = -(a * b) + c;
  r[4] = c - -(a * b);
  r[5] += a * b;
  r[6] = (kept = a * b) + c;
  r[7] = ({ a * b; }) + c;
  r[8] = (kept, a * b) + c;
  r[9] = (1 ? a * b : 0) + c;
  r[10] = (c ? a * b : 0) + c;
  r[11] = (float)(a * b) + c;
  r[12] = a * b / c + a * b * c;
}

// A NaN's sign is not defined.
static void show(long double value) { isnan(value) ? printf(" nan") : printf(" %La", value); }

#define SHOW(type)                                                                                                     \
  do {                                                                                                                 \
    _Complex type x = __builtin_complex((type)a, (type)b), y = __builtin_complex((type)c, (type)(a + 1));              \
    type real = c;                                                                                                     \
    _Complex type results[] = {x + y, x - y, x * y, x / y, x * real, real * x, x / real, real / x, real - x, -x, ~x};  \
    for (int i = 0; i < 11; i++)                                                                                       \
      show(__real__ results[i]), show(__imag__ results[i]);                                                            \
    printf(" %d\n", x == y);                                                                                           \
  } while (0)

int main(void) {
  static volatile double values[] = {0.0, -0.0, 0.1, -3, 1e-310, 1e300, INFINITY, NAN};
  for (int i = 0; i < 512; i++) {
    double a = values[i % 8], b = values[i / 8 % 8], c = values[i / 64], r[13] = {0};
    SHOW(float);
    SHOW(double);
    SHOW(long double);
    fusing(r, a, b, c);
    for (int k = 0; k < 13; k++)
      show(r[k]);
    _Complex int whole = (i + 3i) * (7 - 2i) / (1 + 2i);
    printf(" %d %d\n", __real__ whole, __imag__ whole);
  }
}
