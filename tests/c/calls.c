// Variadic, unprototyped and indirect calls.
// RUN: %S/parts/like-clang %clang %s -std=gnu17
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"
#include <stdarg.h>

struct mixed { double d; int i; };
struct floats { float x, y, z; };
struct large { long values[5]; };
struct over { _Alignas(32) char c; };
typedef float lanes __attribute__((vector_size(16)));

static void show_list(const char *kinds, va_list list) {
  for (; *kinds; kinds++) switch (*kinds) {
    case 'i': I(va_arg(list, int)); break;
    case 'd': R(va_arg(list, double)); break;
    case 'L': R(va_arg(list, long double)); break;
    case 'Q': R(va_arg(list, __float128)); break;
    case 'w': I(va_arg(list, __int128) >> 64); break;
    case 's': S(va_arg(list, char *)); break;
    case 'c': C(va_arg(list, _Complex double)); break;
    case 'F': C(va_arg(list, _Complex float)); break;
    case 'X': C(va_arg(list, _Complex long double)); break;
    case 'm': { struct mixed m = va_arg(list, struct mixed); R(m.d + m.i); break; }
    case 'f': R(va_arg(list, struct floats).z); break;
    case 'l': I(va_arg(list, struct large).values[4]); break;
    case 'o': I(va_arg(list, struct over).c); break;
    case 'v': R(va_arg(list, lanes)[2]); break;
  }
}

static void show(const char *kinds, ...) {
  va_list list, copy;
  va_start(list, kinds);
  va_copy(copy, list);
  show_list(kinds, list);
  show_list("i", copy);
  va_end(copy);
  va_end(list);
}

int later();
static double old_style(c, f, p) char c; float f; int *p; { return c + f + *p; }
static int add(int a, int b) { return a + b; }
static int (*choose(int which))(int, int) { return which ? add : 0; }
static void nothing(void) { return (void)S("nothing"); }
static unsigned char narrow(signed char c, _Bool b) { return c + b; }

int main() {
  struct mixed m = {1.5, 2}; struct floats f = {1, 2, 3}; struct large l = {{[4] = 9}}; struct over o = {'o'};
  show("idLwscFXmflovQ", 1, 2.0f, 3.0L, (__int128)4 << 64, "five", 6 + 1.0i, 2.0fi, 1.0Li, m, f, l, o, (lanes){1, 2, 3}, (__float128)7);
  show("iiiimmdddddddmfciwi", 1, 2, 3, 4, m, m, 1., 2., 3., 4., 5., 6., 7., m, f, 1.0i, 5, (__int128)6 << 64, 7);
  int one = 1;
  R(old_style(300, 0.1, &one)); I(later(2, 3.5)); I(choose(1)(1, 2)); I((***add)(3, 4)); I((&add)(5, 6)); I(!choose(0));
  I(((int (*)())add)(7, 8)); I(narrow(-2, 5)); nothing();
}

int later(int a, double b) { return a * b; }
