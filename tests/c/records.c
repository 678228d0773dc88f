// Structs, unions and bit-fields: layout, copies, calls.
// RUN: %S/parts/like-clang %clang %s
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"

struct flags { unsigned a : 3; int b : 5; _Bool c : 1; unsigned : 0; long d : 40; char e; unsigned long f : 64; };
struct __attribute__((packed)) packed { char tag; long double wide; int bits : 31; unsigned long far : 60; short list[2]; };
#pragma pack(push, 2)
struct pragma { char c; double d; };
#pragma pack(pop)
struct aligned { char c; _Alignas(64) int i; };
union word { unsigned whole; unsigned char bytes[4]; struct { short low, high; }; unsigned nibble : 4; };
struct flexible { int count; short items[]; };
struct empty {};
struct point { float x, y; double weights[2]; };
typedef union __attribute__((transparent_union)) { int *number; char *text; } either;
typedef int __attribute__((aligned(1), may_alias)) unaligned;

static struct flexible primes = {4, {2, 3, 5, 7}};
static struct flags initial = {9 & 7, -7, 1, -1234567890123, 'e', -1ul};

static struct point moved(struct point p, float by) { p.x += by; p.weights[1] = by; return p; }
static struct empty nothing(struct empty e, int *calls) { ++*calls; return e; }
static int first(either pointer) { return *pointer.text; }

int main(void) {
  struct flags f = initial;
  I(f.a); I(f.b); I(f.c); I(f.d); I(f.f); I(f.a = V(13)); I(f.b = V(17)); I(f.c = V(2)); I(f.b += 20); I(f.a--); I(--f.a);
  I(f.d <<= 3); I(f.a - 5 < 0); I(f.c++); I(f.e); BYTES(initial);
  static struct packed p[2] = {[1] = {'p', 1.5, -5, 77, {3, 4}}};
  p[V(1)].far += 1ul << 59; p[1].wide *= 3; *p[1].list = 9;
  I(p[1].bits); I(p[1].far); R(p[1].wide); I(p[1].list[0]); I(sizeof p); I(sizeof(struct pragma));
  struct aligned on_stack; I((long)&on_stack.i % 64); I(__builtin_offsetof(struct flexible, items[V(3)]));
  I((long)&((struct point *)0)->weights[1]); I(primes.items[V(3)]);
  union word w = {0x01020304}; w.high++; w.nibble = 15; I(w.whole); I(w.bytes[2]); I(((union word)V(7u)).low);
  struct point a = {1, 2}, b, c;
  c = b = moved(a, 2); R(c.x); R(a.x); R(moved(b, 1).weights[1]); R((V(0) ? a : b).x); R((a, b).y); R((a = b).x);
  a = moved(a, a.y); R(a.x); a = (struct point){a.y, a.x}; R(a.x); R(a.y); R(*moved(a, 4).weights);
  int calls = 0; struct empty e; e = nothing(nothing(e, &calls), &calls); I(calls); I(first("A")); I(first(&calls));
  char raw[16] = {0}; *(unaligned *)(raw + 1) = 0x01020304; BYTES(raw);
  volatile struct point shared = a; shared.x += 1; b = shared; R(b.x);
}
