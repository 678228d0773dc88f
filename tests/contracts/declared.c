// RUN: %clang -c %S/parts/store.c
// RUN: typeart-clang %opt %route --typeart-call-filter --typeart-config=%S/parts/store.yaml -w %s store.o
// RUN: %S/../bounds/parts/findings %s ./a.out
// CHECK-DAG: error[buffer-type]: store_put reads `float` as `double`
// CHECK-DAG: argument `data`: `floats`, `float[12]`, member `[0]`
// CHECK-DAG: error[buffer-overflow]: store_put reads 5 x `int`, up to 4 bytes past the end of `ints` (`int[4]`)
// CHECK-DAG: error[buffer-overflow]: store_get writes 3 x 3 x `float`, up to 4 bytes past the end of `floats`
// CHECK-DAG: error[buffer-overflow]: fwrite reads 20 x byte, up to 4 bytes past the end of `ints`
// CHECK-DAG: error[buffer-overflow]: fwrite reads 2^48 x byte or more in `ints`
// CHECK-DAG: findings as expected
//
// RUN: echo 'void store_put(int); void f(void) { store_put(1); }' > other.c
// RUN: not typeart-clang %route --typeart-config=%S/parts/store.yaml -c other.c
// CHECK: other.c:1:{{[0-9]+}}: `store_put` does not fit its entry in the configuration file: the call has 1 arguments
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum kind { INTS, DOUBLES, PARTICLES, OPAQUE };
struct particle { double position[3]; int id; };
struct point { double x, y, z; };
void store_put(void *store, const void *data, size_t count, enum kind kind);
void store_get(int rows, const int *columns, long pitch, void *data);

static const float table[4] = {1};
volatile int one = 1;

static void declared(void) {
  int ints[4] = {0}, three = 3, calls = 0;
  unsigned naturals[4] = {0};
  float floats[12] = {0};
  struct point points[2] = {0};
  struct particle *particles = calloc(3, sizeof *particles);
  void *raw = malloc(16);
  particles->id = 1;

  store_put(0, ints, 4, INTS);
  store_put(0, points, 6, DOUBLES);
  store_put(0, particles, 3, PARTICLES);
  store_put(0, &particles[2].id, 1, INTS);
  store_put(0, raw, 2, DOUBLES);
  store_put(0, floats, 99, OPAQUE);
  store_put(0, NULL, 0, INTS);
  store_put(0, floats, 1, DOUBLES);  // expect: buffer-type
  store_put(0, particles, 4, DOUBLES);  // expect: buffer-type
  store_put(0, points, 1, PARTICLES);  // expect: buffer-type
  store_put(0, (char *)ints + 2, 1, INTS);  // expect: buffer-type
  store_put(0, ints, 5, INTS);  // expect: buffer-overflow
  store_put(0, ints, -one, INTS);  // expect: buffer-overflow
  store_put(0, raw, 3, DOUBLES);  // expect: buffer-overflow
  store_put(0, naturals, 4, INTS);  // expect: buffer-signedness
  store_put(0, NULL, 1, INTS);  // expect: buffer-null
  store_put(0, ints + calls++, 4, INTS);
  if (calls != 1)
    abort();

  store_get(2, &three, 9, floats);
  store_get(2, &three, -9, floats + 9);
  store_get(99, &three, 0, floats);
  store_get(99, NULL, 1, floats);
  store_get(3, &three, 5, floats);  // expect: buffer-overflow
  store_get(2, &three, -9, floats + 8);  // expect: buffer-overflow
  store_get(1, &three, 3, (void *)table);  // expect: buffer-const
}

static void shipped(void) {
  const struct point origin = {1, 2, 3};
  int ints[4] = {0};
  char *text = malloc(10);
  long bits;
  FILE *zeros = fopen("/dev/zero", "r+");
  memcpy(&bits, &origin.y, sizeof bits);
  memcpy(text, ints, 10 * one);
  memcpy(text, ints, 11 * one);  // expect: buffer-overflow
  memmove(text, text + 2, 9 * one);  // expect: buffer-overflow
  memset(text + 5, 0, 6);  // expect: buffer-overflow
  one = fread(text, 5, 2, zeros) / 2;
  one = fread(text, 4, 3, zeros) / 3;  // expect: buffer-overflow
  fwrite(ints, sizeof(int), 4, zeros);
  fwrite(ints, sizeof(int), 4 + one, zeros);  // expect: buffer-overflow
  fwrite(ints, sizeof(int), -one, fopen("/dev/zero", "r"));  // expect: buffer-overflow
}

int main(void) {
  declared();
  shipped();
  return 0;
}
