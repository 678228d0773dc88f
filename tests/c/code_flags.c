// With tracking off, each flag that shapes code gives the very instructions that Clang gives.
// RUN: instructions() { llvm-objdump --disassemble --reloc --no-leading-addr $1 | tail -n +3; }
// RUN: for flags in -O1 -O3 -Os -Oz "-O2 -march=x86-64-v3" "-O2 -fwrapv" "-O2 -fno-strict-aliasing" "-O2 -ffast-math" \
// RUN:   "-O2 -fstack-protector-strong -fstack-clash-protection -fcf-protection" "-O2 -fPIC -fno-plt -fno-jump-tables" \
// RUN:   "-O2 -fno-omit-frame-pointer -fno-inline -fno-builtin -falign-functions=64"; do \
// RUN:   %clang $flags -c %s -o plain.o; \
// RUN:   typeart-clang $flags --typeart-route=source --typeart-{heap,stack,global}=false -c %s -o ours.o; \
// RUN:   diff <(instructions plain.o) <(instructions ours.o); echo "same with $flags"; done
// RUN: typeart-clang -O2 -flto --typeart-route=source -c %s -o ours.o && llvm-bcanalyzer ours.o > /dev/null
// CHECK-COUNT-11: same with
#include <math.h>
#include <string.h>

struct body { double position[3]; float mass; int cell; };
void consume(void *);
int calls;

static int next(int x) { return x + 1; }
int grows(int x) { return next(x) > x; }
float aliased(float *real, int *whole) { *real = 1; *whole = 2; return *real; }

void axpy(int n, double a, const double *restrict x, double *restrict y) {
  for (int i = 0; i < n; i++) y[i] += a * x[i];
}

double distance(const struct body *a, const struct body *b) {
  double sum = 0;
  for (int k = 0; k < 3; k++) sum += (a->position[k] - b->position[k]) * (a->position[k] - b->position[k]);
  return sqrt(sum);
}

void large_frame(const char *text) {
  char buffer[20000];
  memcpy(buffer, text, 16);
  consume(buffer);
  calls++;
}

void dispatch(int which, struct body *body) {
  switch (which) {
  case 0: body->cell = 4; break;
  case 1: body->mass *= 2; break;
  case 2: consume(body); break;
  case 3: calls = 0; break;
  case 4: body->position[1] = 0; break;
  }
}
