// What only old dialects allow, and their meaning of `inline`.
// RUN: %S/parts/like-clang %clang %s -std=gnu89
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"

extern inline int only_for_inlining(void) { return 1; }
inline int also_emitted(void) { return 2; }
static implicit_int = 3;

falls_off(flag) { if (flag) return 4; }

main() {
  register i = 5;
  falls_off(0);
  I(undeclared(i, 2.5)); I(also_emitted()); I(implicit_int); I(falls_off(1)); I(strlen("implicit"));
  return 0;
}

undeclared(whole, real) short whole; double real; { return whole * real; }
