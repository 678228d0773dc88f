// Integer operators, promotions and conversions.
// RUN: %S/parts/like-clang %clang %s
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"

enum small { LOW = -2, HIGH = 7 };
enum __attribute__((packed)) tiny { ONLY = 200 };
enum never_defined *opaque;
enum big { HUGE_ONE = 0x100000000 };

#define ALL(type, x, y) do { \
    type a = V((type)x), b = V((type)y), c; \
    I(a + b); I(a - b); I(a * b); I(a / b); I(a % b); I(a & b); I(a | b); I(a ^ b); I(~a); I(-a); I(+a); I(!a); \
    I(a >> 3); I(b << 3); I(a < b); I(a <= b); I(a > b); I(a >= b); I(a == b); I(a != b); I(a && b); I(a || b); \
    I((type)x / (type)y); I((type)x % (type)y); I((type)x >> 3); I((type)x < (type)y); I(-(type)x); \
    c = a; I(c += b); I(c -= 3); I(c *= b); I(c /= 2); I(c %= 50); I(c &= 0x7d); I(c |= b); I(c ^= 9); \
    I(c <<= 1); I(c >>= (long)1); I(c++); I(++c); I(c--); I(--c); c = b; I(c *= 1.5); I(c += 2.5f); \
    R((float)a); R((double)a); R((long double)a); R((float)(type)x); I((_Bool)a); I((short)a); I(sizeof(a + b)); \
  } while (0)

int main(void) {
  ALL(char, -100, 7); ALL(signed char, -100, 7); ALL(unsigned char, 200, 7); ALL(short, -30000, 11);
  ALL(unsigned short, 60000, 11); ALL(int, -2000000, 13); ALL(unsigned, 4000000000u, 13);
  ALL(long, -5000000000000l, 17); ALL(unsigned long, -5ul, 17); ALL(long long, -1234567890123456789ll / 20, 5);
  ALL(__int128, -1234567890123456789ll, 19); ALL(unsigned __int128, -77, 19); ALL(_Bool, 1, 1);
  ALL(enum small, LOW, HIGH); ALL(enum tiny, ONLY, 3); ALL(enum big, HUGE_ONE, 3);
#ifndef FOR_GCC
  ALL(_BitInt(13), -100, 7); ALL(unsigned _BitInt(37), -3, 7); ALL(_BitInt(100), -100, 7);
#endif
  I(-1 < 1u); I(-1l < 1u); I(V(-1) < V(1u)); I((unsigned __int128)-1 / 3 >> 64); I('\377'); I(L'\xfffe'); I('ab');
  I((V(0), V(5))); I(V(0) ?: 4); I(V(3) ?: 4); I(V(1) ? 2u : -1); I((int)V(-3.99)); I((unsigned long)V(1.5e19));
  I(_Alignof(__int128)); I(_Alignof(_BitInt(100))); I(_Generic(V(1) + 1l, long: 1, default: 2));
  I(__builtin_types_compatible_p(enum small, int)); I(__builtin_choose_expr(0, 1, 2));
}
