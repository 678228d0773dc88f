// Both routes and both languages give a C type one layout, so that units of either kind share it.
// RUN: typeart-clang --typeart-route=source -c %s --typeart-types=source.yaml
// RUN: typeart-clang --typeart-route=hosted -c %s --typeart-types=hosted.yaml
// RUN: typeart-clang++ -x c++ -w -c %s --typeart-types=cxx.yaml
// RUN: diff source.yaml hosted.yaml
// RUN: diff source.yaml cxx.yaml
// RUN: for level in -g0 -gline-tables-only -g '-g -gsplit-dwarf' -gdwarf-4; do \
// RUN:   rm hosted.yaml; typeart-clang --typeart-route=hosted $level -c %s --typeart-types=hosted.yaml; \
// RUN:   diff source.yaml hosted.yaml; done
// RUN: cat hosted.yaml
// CHECK-DAG: name: struct.sample
// CHECK-DAG: name: struct.vec3
#include <stdbool.h>

typedef struct {
  float x, y, z;
} vec3;

enum phase { solid, liquid };

union word {
  unsigned long bits;
  double real;
};

struct __attribute__((packed)) header {
  char tag;
  int length;
};

struct sample {
  vec3 corners[2][4];
  enum phase phase;
  unsigned low : 3, high : 11;
  bool valid;
  union word word;
  struct header header;
  const volatile long long serial;
  long double precise;
  double _Complex wave;
  float __attribute__((vector_size(16))) lanes;
  struct sample *next;
  void (*callback)(void);
  unsigned char bytes[5];
};

extern struct sample sample;
struct sample sample = {0};
