// Control flow, GNU's included.
// RUN: %S/parts/like-clang %clang %s
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"
#include <setjmp.h>

static jmp_buf escape;
static void leave(int code) { longjmp(escape, code); }
static void done(int *value) { I(*value); }
void never_defined(void);

static int duff(int count) {
  int steps = 0, rounds = (count + 3) / 4;
  switch (count % 4) {
  case 0: do { steps++;
  case 3: steps++;
  case 2: steps++; __attribute__((fallthrough));
  case 1: steps++; } while (--rounds);
  }
  return steps;
}

static int classify(long value) {
  switch (value) {
    int bypassed;
  case -5 ... -1: return -1;
  default: bypassed = 7; return bypassed;
  case 'a' ... 'z': case 1l << 40: break;
  case 1000 ... 100000000: return 3;
  }
  return 2;
}

static int interpret(const char *program) {
  static void *const table[] = {&&add, &&twice, &&stop};
  static const int distances[] = {&&add - &&add, &&twice - &&add, &&stop - &&add};
  int value = 0;
  goto *table[*program++];
add: value++; goto *(&&add + distances[*program++]);
twice: value *= 2; goto *table[*program++];
stop: return value;
}

static int cleanups(int way) {
  int outer __attribute__((cleanup(done))) = 1;
  for (int i = 0; i < 2; i++) {
    int inner __attribute__((cleanup(done))) = 10 + i;
    if (way == 0) continue;
    if (way == 1) break;
    if (way == 2) goto out;
    way += ({ int last __attribute__((cleanup(done))) = 20; if (way == 3) return outer++; last; });
  }
out:
  return outer;
}

int main(void) {
  for (int i = 1; i < 6; i++) I(duff(i));
  I(classify(-3)); I(classify(0)); I(classify('q')); I(classify(1l << 40)); I(classify(5000)); I(interpret("\0\0\1\1\0\2"));
  for (int way = 0; way < 5; way++) I(cleanups(way));
  volatile int attempts = 0;
  if (setjmp(escape) < 3) leave(++attempts);
  I(attempts);
  const int off = 0;
  if (off) never_defined();
  off && (never_defined(), 1);
  if (V(1)) goto inside;
  if (0) { inside: S("inside a dead branch"); }
  int total = 0, i = 0;
  while (1) { if (++i % 2) continue; if (i > 6) break; switch (i) { case 2: continue; } total += i; }
  do total++; while (0);
  I(total); I(({ __label__ end; int x = 1; goto end; x = 2; end: x; })); V(1) ? (void)S("void") : (void)0;
  { again:; int kept[1]; static int *earlier; if (!earlier) { kept[0] = 5; earlier = kept; goto again; } I(earlier == kept); }
}
