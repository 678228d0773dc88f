// Static and automatic objects start with the bytes that Clang gives them.
// RUN: %clang -w %s -o plain && typeart-clang --typeart-route=source %opt -w %s -o ours
// RUN: ./plain > expected && ./ours | diff expected - && wc -l < expected
// RUN: test "$(stat -c %%s ours)" -lt 1000000
// CHECK: {{^}}35{{$}}
#include <stdio.h>

struct bits {
  char first;
  int low : 3, : 2, high : 17;
  _Bool flag : 1;
  unsigned __int128 wide : 100;
};
union either {
  char small;
  long large[3];
  struct bits bits;
};
struct __attribute__((packed)) tight {
  char tag;
  double value;
  short tail[2];
};
struct named {
  char name[7];
  _Complex float wave;
  _Atomic short count;
  _BitInt(9) odd;
};
struct open {
  short count;
  char text[];
};
typedef short lanes __attribute__((vector_size(8)));

static void show(const void *object, unsigned long size) {
  for (unsigned long i = 0; i < size; i++)
    if (((const unsigned char *)object)[i])
      printf("%lu=%x ", i, ((const unsigned char *)object)[i]);
  printf("\n");
}

// The third object's initialiser is not constant.
#define SHOW(type, ...)                                                                                                \
  {                                                                                                                    \
    enum { X = -3 };                                                                                                   \
    static __typeof__(type) fixed = __VA_ARGS__;                                                                       \
    __typeof__(type) automatic = __VA_ARGS__;                                                                          \
    show(&fixed, sizeof fixed), show(&automatic, sizeof fixed);                                                        \
    {                                                                                                                  \
      volatile int X = -3;                                                                                             \
      __typeof__(type) computed = __VA_ARGS__;                                                                         \
      show(&computed, sizeof fixed);                                                                                   \
    }                                                                                                                  \
  }

static struct open flexible = {2, "abcdef"};
static char huge[1 << 28];
static struct tight target[3];
static short *inside = &target[2].tail[1];

int main(void) {
  SHOW(struct bits, {1, X, -70000 / 2, 1, -1})
  SHOW(struct bits, {.high = X})
  SHOW(union either, {X})
  SHOW(union either[3], {{.large[1] = X}, {.bits.low = 1}, {7}})
  SHOW(struct tight[2], {{1, X, {2}}, {.tail[1] = X}})
  SHOW(struct named, {"ab", 1.5f + 2.0if, X, X})
  SHOW(struct named, {.name = "abcdef", .name[2] = X})
  SHOW(int[3000], {[2] = X, [5] = 1, [1000 ... 1007] = 9, [2990] = X})
  SHOW(long[2][9], {{1, 2, 3, 4, X}, {5, 6, 7, 8, X}})
  SHOW(char[2][400], {"first", {[300] = X}})
  SHOW(lanes[2], {{1, X}, {4, 5, 6, 7}})
  show(&flexible, sizeof flexible + 7);
  printf("%ld %d\n", (char *)inside - (char *)target, huge[sizeof huge - 1]);
}
