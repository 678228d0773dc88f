// Every way out of a scope runs its cleanups and gives back its stack; every way in finds its variables alive.
// RUN: typeart-clang --typeart-route=source %opt -w %s -o program && ./program
#include <stdio.h>
#include <string.h>

static void say(const char **name) { printf(" %s", *name); }
#define GUARD(name) const char *name __attribute__((cleanup(say))) = #name

static int leave(int how) {
  GUARD(a);
  for (int round = 0; round < 2; round++) {
    GUARD(b);
    switch (how) {
    case 0:
      continue;
    case 1: {
      GUARD(c);
      goto out;
    }
    case 2:
      return printf(" value");
    case 3:
      how = ({
        GUARD(d);
        if (round)
          return 0;
        3;
      });
      continue;
    }
    break;
  }
  printf(" end");
out:
  return 0;
}

// CHECK:      way 0: b b end a{{$}}
// CHECK-NEXT: way 1: c b a{{$}}
// CHECK-NEXT: way 2: value b a{{$}}
// CHECK-NEXT: way 3: d b d b a{{$}}
// CHECK-NEXT: way 4: b end a{{$}}

__attribute__((noinline)) static int fill(void *memory, int byte, int size) { return *(char *)memset(memory, byte, size); }

// Together the arrays are far larger than the stack.
static int arrays(int size) {
  int sum = 0, round = 0;
again:;
  char first[size];
  sum += fill(first, 1, size);
  for (int i = 0; i < 2; i++) {
    char second[size];
    if (fill(second, i, size))
      break;
  }
  if (++round < 1000)
    goto again;
  return sum;
}

// CHECK-NEXT: arrays 1000

static int bypass(int how) {
  int sum = 0;
  if (how)
    goto inside;
  {
    char skipped[64];
  inside:
    fill(skipped, 3, 64);
    {
      char other[64];
      fill(other, 9, 64);
    }
    sum += skipped[5];
  }
  switch (how) {
    char unreached[64];
  default:
    sum += fill(unreached, 4, 64);
  }
  return sum;
}

// CHECK-NEXT: bypass 7 7

// An object lives from the start of its block, also after a jump back above its declaration.
static int above(void) {
  char *kept = NULL;
back:
  if (kept) {
    char other[64];
    fill(other, 9, 64);
    return kept[0];
  }
  char later[64];
  fill(kept = later, 5, 64);
  goto back;
}

// CHECK-NEXT: above 5

static int interpret(const char *code) {
  static const int offsets[] = {&&stop - &&stop, &&twice - &&stop, &&more - &&stop};
  int value = 1;
#define NEXT goto *(&&stop + offsets[*code++ - '0'])
  NEXT;
twice:
  value *= 2;
  NEXT;
more:
  value += 1;
  NEXT;
stop:
  return value;
}

// CHECK-NEXT: computed 10

static int classify(unsigned long value) {
  switch (value) {
  case 1 ... 5:
    return 1;
  case 1000 ... -2ul:
    return 2;
  }
  return 0;
}

// CHECK-NEXT: ranges 0 1 0 2 2 0

int main(void) {
  for (int how = 0; how < 5; how++) {
    printf("way %d:", how);
    leave(how);
    printf("\n");
  }
  printf("arrays %d\nbypass %d %d\n", arrays(100000), bypass(0), bypass(1));
  printf("above %d\ncomputed %d\n", above(), interpret("11210"));
  printf("ranges %d %d %d %d %d %d\n", classify(0), classify(5), classify(999), classify(1000), classify(-2ul), classify(-1ul));
}
