// Control flow and memory that the passes must not get wrong. Both forms free every block that they take.
// RUN: %clang -w %s -o plain && ./plain > expected
// RUN: typeart-clang -w %opt --typeart-route=source --typeart-optimise %s && ./a.out | diff expected -
// RUN: typeart-clang -w %opt --typeart-cc=gcc --typeart-optimise %s && ./a.out | diff expected -
// RUN: %clang -c %project/tests/lambdas/parts/count_blocks.c
// RUN: typeart-clang -w %opt -c --typeart-route=source --typeart-emit=asr %s -o unit.asr
// RUN: for passes in functional functional,cps inline,unroll,functional,functional,cps,cps; do \
// RUN:   typeart asr run unit.asr --passes $passes -o changed.asr; typeart asr compile -O0 changed.asr; \
// RUN:   typeart-clang changed.o count_blocks.o -Wl,--wrap=aligned_alloc,--wrap=free; ./a.out | diff expected -; done
// CHECK-COUNT-3: {{[1-9][0-9]*}} blocks were taken, 0 are left
// RUN: typeart asr run unit.asr --passes functional | not grep -E '\((loop|if|switch|goto|label|defer) '
#include <alloca.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int into_a_loop(int n) {
  int sum = 0;
  if (n & 1) goto odd;
  if (n & 2) goto third;
  while (n > 0) {
    sum += 1;
  odd:
    sum += 10;
    if (--n % 5 == 0) continue;
  third:
    for (int i = 0; i < 3; i++) {
      if (sum % 7 == 0 && n > 0) goto odd;
      sum += 100;
    }
  }
  return sum;
}

static int duff(int count) {
  int sum = 0, n = (count + 3) / 4;
  switch (count % 4) {
  case 0: do { sum += 1;
  case 3: sum += 2;
  case 2: sum += 3;
  case 1: sum += 4;
    } while (--n > 0);
  }
  return sum;
}

static int classify(unsigned c) {
  int kind = 0;
  switch (c) {
  case 0: kind++;
  case 1: kind++; break;
  case 5 ... 9: kind = 7; break;
  default: kind = 20;
  case 11: kind += 3; break;
  case 12: return -1;
  case 4000000000u: kind = 9;
  }
  return kind;
}

static void say(int *value) { printf("leaving %d\n", *value); }

static int cleanups(int n) {
  __attribute__((cleanup(say))) int outer = 100;
  for (int i = 0; i < 4; i++) {
    __attribute__((cleanup(say))) int inner = i;
    if (i == n) return outer + inner;
    if (i == 1) continue;
    if (i + n == 9) goto out;
    outer++;
  }
out:
  return outer;
}

static int arrays(int n) {
  int sum = 0;
  for (int length = 1; length <= n; length++) {
    int line[length], *extra = alloca(length * sizeof(int));
    for (int i = 0; i < length; i++) extra[i] = line[i] = i * n;
    if (length == 2) continue;
    sum += line[length - 1] + extra[length / 2] + (int[]){1, 2, length}[2];
  }
  return sum;
}

static long total(int count, ...) {
  long sum = 0;
  for (int round = 0; round < 2; round++) {
    va_list list;
    va_start(list, count);
    for (int i = 0; i < count; i++) sum += i & 1 ? (long)va_arg(list, double) : va_arg(list, int);
    va_end(list);
  }
  return sum;
}

struct large { long words[40]; };

static struct large shifted(struct large value, int by) {
  for (int i = 0; i < 40; i++) value.words[i] += by;
  return by > 0 ? shifted(value, by - 1) : value;
}

static int next(void) {
  static int counter;
  return ++counter;
}

static int swaps(int a, int b) {
  for (int i = 0; i < 5; i++) {
    int kept = a;
    a = b, b = kept + ({ if (i == 3) break; i; });
  }
  return a * 100 + b;
}

static int counter_survives(int stop) {
  int i;
  for (i = 7; i > 0; i -= 2)
    if (i == stop) goto found;
  i *= 10;
found:
  return i;
}

static int never_divides(int n, int zero) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += 100 / zero;
  for (int i = 0; i < n + 3; i++) sum += zero ? 100 / zero : i;
  for (int i = 0; i < n + 2; i++) {
    int inner = i;
    sum += inner + (n + (0 && inner));
  }
  return sum;
}

static void *checked(size_t bytes) {
  void *block = malloc(bytes);
  if (!block) abort();
  return block;
}

static int blocks(int n) {
  int sum = 0, *previous = NULL;
  for (int i = 0; i < n; i++) {
    int *zeroed = calloc(4, sizeof(int)), *kept = checked(sizeof(int));
    zeroed[i % 4] += i, *kept = i;
    sum += zeroed[0] + zeroed[1] + (previous ? *previous : 0);
    free(zeroed), free(previous);
    previous = kept;
  }
  free(previous);
  char *text = checked(16);
  sum += strlen(strcpy(text, "promoted"));
  free(text);
  return sum;
}

static int ascending(const void *left, const void *right) { return *(const int *)left - *(const int *)right; }

int main(void) {
  for (int n = 0; n < 14; n++) printf("%d %d %d\n", into_a_loop(n), duff(n + 1), classify(n));
  printf("%d %d %d %d\n", classify(4000000000u), cleanups(2), cleanups(7), cleanups(20));
  printf("%d %ld %ld\n", arrays(5), total(4, 1, 2.0, 3, 4.0), shifted((struct large){{[39] = 5}}, 3).words[39]);
  int first = next(), second = next();
  printf("%d %d %d %d %d\n", first, second, swaps(1, 2), counter_survives(3), counter_survives(4));
  int numbers[] = {3, 1, 2};
  qsort(numbers, 3, sizeof(int), ascending);
  printf("%d %d %d\n", never_divides(0, 0), blocks(6), numbers[0]);
}
