// An exception ends the variables of the frames that it leaves, whoever catches it. Placement new types raw storage.
// RUN: split-file %s sources && cd sources
// RUN: %clang -O2 -c catcher.cpp
// RUN: typeart-clang++ %opt -I%S main.cpp catcher.o -o program
// RUN: ./program

//--- catcher.cpp
void library_catches(void (*attempt)()) {
  try {
    attempt();
  } catch (int) {
  }
}

//--- main.cpp
#include "parts/show.h"
#include <new>

void library_catches(void (*attempt)());

static const void *volatile seen;

__attribute__((noinline)) static void fail() {
  float scratch[1000];
  SHOW(seen = scratch);
  throw 1;
}

struct Pair {
  int first;
  double second;
};

int main() {
  try {
    fail(); // CHECK: float x 1000;
  } catch (int) {
    SHOW(seen); // CHECK-NEXT: unknown;
  }
  library_catches(fail); // CHECK-NEXT: float x 1000;
  SHOW(seen);            // CHECK-NEXT: unknown;

  alignas(Pair) unsigned char storage[64];
  Pair *pair = new (storage + 16) Pair();
  SHOW(&pair->second); // CHECK-NEXT: double x 1;
  SHOW(storage + 32);  // CHECK-NEXT: int8 x 32;
  new (storage + 16) long[2];
  SHOW(storage + 24); // CHECK-NEXT: int64 x 1;
}
