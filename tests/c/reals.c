// Real and complex arithmetic in every format, bit for bit.
// RUN: %S/parts/like-clang %clang %s
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"
#include <complex.h>
#undef I
#define I(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))
#include <math.h>

#define REAL(type) do { \
    type a = V((type)1.1), b = V((type)-3.3), c = V((type)0.7), nan = V((type)NAN); \
    R(a + b); R(a - b); R(a * b); R(a / b); R(-a); R(a * b + c); R(c - a * b); R(-(a * b) + c); R(a * b * c - a / c); \
    R((type)1.1 * (type)3.3); R(c += a * b); R(c -= a); R(c *= 3); R(c /= b); R(c++); R(--c); \
    I(a < b); I(a != b); I(nan == nan); I(nan != nan); I(nan < a); I(!nan); I(!a); I((int)b); I((_Bool)nan); R((float)a); \
    I(isnan(nan)); I(isinf(a / V(0))); I(isfinite(a)); I(isnormal(a)); I(signbit(b) != 0); I(fpclassify(c)); \
    I(isgreater(a, b)); I(islessequal(a, nan)); I(islessgreater(a, b)); I(isunordered(a, nan)); \
  } while (0)

#define COMPLEX(type) do { \
    _Complex type a = V((type)1.5) + V((type)2.25) * 1i, b = {V((type)-3), V((type)7.1)}, c = a; type x = V((type)3); \
    C(a + b); C(a - b); C(a * b); C(a / b); C(-a); C(~a); C(a * x); C(x * a); C(a / x); C(x / a); C(x - a); C(a + 2); \
    C(c += b); C(c *= b); C(c /= a); C(c -= x); C(c *= 2); R(x += a); R(x *= b); C(c++); C(--c); \
    I(a == b); I(a != b); I(a == a); I(x == a); I(!a); I(a && b); R(__real a); R(__imag (a * b)); R(__imag x); \
    __real c = 9; __imag c += 1; C(c); C((_Complex float)b); C((_Complex int)b); R((double)a); C(V(1) ? a : 0); \
  } while (0)

static _Complex double table[] = {1.0 + 2.0i, 3, 0.1i};
static long double third = 1.0L / 3;
static __float128 quad_third = (__float128)1 / 3;
static float not_a_number = NAN;

int main(void) {
  REAL(float); REAL(double); REAL(long double); REAL(_Float16); REAL(__float128);
  COMPLEX(float); COMPLEX(double); COMPLEX(long double); COMPLEX(int); COMPLEX(_Float16);
  _Complex double infinite = __builtin_complex(V((double)INFINITY), V((double)NAN));
  I(isinf(creal(infinite * table[0]))); C(conj(table[0])); R(cimagf(V(2.0fi))); R(cabs(table[0])); C(cexp(table[2]));
  R(third); BYTES(quad_third); BYTES(not_a_number); R(__builtin_huge_val()); R(0x1p-1074); R(-0.0); R(1e4000L);
  double x = V(2.75);
  R(sqrt(x)); R(fabs(-x)); R(floor(x)); R(ceilf(x)); R(truncl(x)); R(round(x)); R(rint(x)); R(copysign(x, -1));
  R(fmax(x, 3)); R(fmin(x, 3)); R(fma(x, x, x)); R(pow(x, 1.5)); R(fmod(x, 2)); R(__builtin_powi(x, 3)); I(lround(x));
  R(sin(x)); R(exp(x)); R(log10(x)); R(ldexp(x, 4)); R(__builtin_atan2(x, 1)); I(__builtin_isinf_sign(-x / V(0)));
  __fp16 stored = V(1.3f);
  R(stored * stored); R(stored += 1);
}
