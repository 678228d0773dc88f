// Built-in functions, and the headers that are made of them.
// RUN: %S/parts/like-clang %clang %s -D_FORTIFY_SOURCE=2
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define CHECKED(operation, type, a, b) do { type r; I(__builtin_##operation##_overflow(V(a), V(b), &r)); I(r); } while (0)

static void *context[5];
static __attribute__((noinline)) void go_back(void) { __builtin_longjmp(context, 1); }

int main(void) {
  unsigned x = V(0x00f0a000u); unsigned long y = V(0x0000f00000a00000ul);
  I(__builtin_clz(x)); I(__builtin_clzl(y)); I(__builtin_ctz(x)); I(__builtin_ctzll(y)); I(__builtin_popcountl(y));
  I(__builtin_parity(x | 1)); I(__builtin_ffs(x)); I(__builtin_ffsl(V(0l))); I(ffs(x)); I(__builtin_clrsb(V(-5))); I(__builtin_clrsbl(y));
  I(__builtin_bswap16(x)); I(__builtin_bswap32(x)); I(__builtin_bswap64(y)); I(__builtin_bitreverse8(V(3)));
  I(__builtin_rotateleft32(x, V(45))); I(__builtin_rotateright64(y, 30)); I(abs(V(-3))); I(llabs(V(-3ll)));
  I(__builtin_clzg(V((unsigned char)0), 99)); I(__builtin_ctzg(V((unsigned __int128)1 << 100))); I(__builtin_popcountg(x));
  CHECKED(add, int, INT_MAX, 1); CHECKED(sub, unsigned, 1u, 2u); CHECKED(mul, long, LONG_MAX, 2l); CHECKED(add, char, 100, 27);
  CHECKED(add, char, 100, 28); CHECKED(mul, unsigned long, -1, -1l); CHECKED(mul, long, -1ul, -1); CHECKED(sub, int, 1u, 2u);
  CHECKED(mul, __int128, -1ul, -1ul); CHECKED(sadd, int, INT_MIN, -1); CHECKED(umull, unsigned long, 3ul, 4ul); CHECKED(add, unsigned, -2, 1);
  unsigned carry; I(__builtin_addc(V(-1u), 0, 1, &carry)); I(carry); I(__builtin_subc(V(5u), 3, 1, &carry)); I(carry);
  char buffer[16], *heap = malloc(40);
  S((char *)memcpy(buffer, V(&"copied"[0]), 7)); memmove(buffer + 1, buffer, V(7)); S(buffer); S((char *)memset(buffer, 'x' + 256, 3));
  bzero(buffer, V(2)); S(buffer + 2); S(strcpy(heap, "fortified")); I(snprintf(buffer, sizeof buffer, "%d", V(12))); I(strlen("four"));
  I(__builtin_memcmp(heap, "fort", V(4))); S(__builtin_strchr(heap, 't')); __builtin_printf("%s\n", heap);
  I(__builtin_object_size(buffer + 4, 0)); I(__builtin_object_size(heap, 0)); I(__builtin_dynamic_object_size(V(heap), 2));
  I(__builtin_constant_p(3 + 4)); I(__builtin_constant_p(x)); I(__builtin_constant_p(x++)); I(x);
  if (__builtin_expect(x > 5, 0)) I(__builtin_expect_with_probability(x, 1, 0.5));
  __builtin_assume(x != 0); __builtin_prefetch(heap); __builtin_prefetch(heap, 1, 0); I(__builtin_assume_aligned(heap, 16) == heap);
  I(__builtin_frame_address(0) != 0); I(__builtin_return_address(0) != 0); I(__builtin_bit_cast(long, V(1.0))); I(__builtin_LINE());
  S(__builtin_FUNCTION()); I(__builtin_flt_rounds()); I(__builtin_align_up(V(13), 8)); I(__builtin_align_down(V(-13l), V(8)));
  I(__builtin_align_up(heap + 1, 16) - heap); I(__builtin_is_aligned(heap + 4, 8)); __builtin___clear_cache(heap, heap + 4);
  __builtin_nontemporal_store(5u, &carry); I(__builtin_nontemporal_load(&carry));
  if (__builtin_setjmp(context)) S("back"); else go_back();
  if (!x) __builtin_unreachable();
  if (!y) __builtin_trap();
  free(heap);
}
