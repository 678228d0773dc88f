// Prints a program for the seed in its argument. Each line of arithmetic is a function with operands of its own, so that
// what a fault leaves behind cannot change whether another line has one.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define PICK(choices) choices[next() % (sizeof choices / sizeof *choices)]

enum { LINES = 250 };

static const char *const types[] = {"signed char", "unsigned char", "short",         "unsigned short", "int",     "int",
                                    "unsigned",    "long",          "unsigned long", "long long",      "__int128"};
static const char *const values[] = {
    "0",      "1",     "-1",    "2",     "3",          "7",           "-5",         "31",         "32",
    "63",     "64",    "127",   "-128",  "255",        "32767",       "-32768",     "65535",      "46340",
    "46341",  "12",    "100",   "1000",  "2147483647", "-2147483648", "4294967295", "3037000500", "0x7fffffffffffffff",
    "-0x7fffffffffffffff - 1"};
static const char *const reals[] = {"0.5", "-0.9", "-1.0", "127.9", "256.0", "2147483647.5", "2147483648.0", "1e19", "1e40"};
static const char *const operators[] = {"+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "+", "-", "*"};
static const char *const variables[] = {"a", "b", "c"};

static uint64_t state;

static unsigned next(void) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> 33;
}

static void expression(int depth) {
  unsigned kind = next() % 12;
  if (depth == 0 || kind == 0) {
    printf("%s", PICK(variables));
    return;
  }
  printf("(");
  if (kind == 1) printf("-");
  if (kind == 2) printf("(%s)", PICK(types));
  if (kind == 3) printf("a > b ? c : ");
  expression(depth - 1);
  if (kind == 4) {
    const char *operator = PICK(operators);
    printf(" %s (%s)", operator, PICK(values));
  } else if (kind > 4) {
    printf(" %s ", PICK(operators));
    expression(depth - 1);
  }
  printf(")");
}

static void statement(void) {
  static const char *const steps[] = {"r++", "r--", "++r", "--r"};
  switch (next() % 8) {
  case 0: printf("%s", PICK(steps)); break;
  case 1: printf("volatile double x = %s; r = x", PICK(reals)); break;
  case 2:
  case 3: printf("r %s= %s", PICK(operators), "a"); break;
  default: printf("r = "), expression(1 + next() % 2);
  }
}

int main(int argc, char **argv) {
  state = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
  for (int line = 1; line <= LINES; line++) {
    printf("static void line%d(void) {", line);
    for (const char *name = "abcr"; *name; name++) {
      const char *type = PICK(types);
      printf(" volatile %s %c = (%s)(%s);", type, *name, type, PICK(values));
    }
    printf(" ");
    statement();
    printf("; }\n");
  }
  printf("void (*const lines[])(void) = {");
  for (int line = 1; line <= LINES; line++) printf("line%d, ", line);
  printf("0};\n");
  return 0;
}
