// Heap blocks get their type where the program holds them, and their length from their size.
// RUN: typeart-clang %opt %route %s -o program
// RUN: ./program
#define _GNU_SOURCE
#include "parts/show.h"
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

struct packet {
  int length;
  double payload[];
};
union number {
  char digit;
  struct {
    int low;
    float high[3];
  } parts;
};

__attribute__((noinline)) static void *wrapper(size_t bytes) { return calloc(1, bytes); }

static void types(void) {
  void *raw = wrapper(80);
  SHOW(raw); // CHECK: raw: int8 x 80;
  double *held = raw;
  SHOW(held + 1); // CHECK-NEXT: double x 9;
  int *carved = (int *)(held + 8);
  SHOW(carved); // CHECK-NEXT: int32 x 4;
  SHOW(held);   // CHECK-NEXT: double x 10;
  free(held);
  SHOW(carved); // CHECK-NEXT: unknown;

  struct packet *packet = wrapper(sizeof *packet + 5 * sizeof(double));
  SHOW(packet);              // CHECK-NEXT: struct.packet x 1;
  SHOW(&packet->payload[1]); // CHECK-NEXT: double x 4;

  union number *number = wrapper(2 * sizeof *number);
  SHOW(&number[1].parts.high[1]); // CHECK-NEXT: float x 2;

  char *text = strdup("four");
  SHOW(text); // CHECK-NEXT: int8 x 5;
}

static void reallocation(void) {
  float *values = malloc(4 * sizeof *values);
  volatile size_t too_much = PTRDIFF_MAX;
  REQUIRE(!realloc(values, too_much));
  SHOW(values); // CHECK-NEXT: float x 4;
  volatile uintptr_t before = (uintptr_t)values;
  void *grown = realloc(values, 1 << 22);
  SHOW(grown);  // CHECK-NEXT: float x 1048576;
  SHOW(before); // CHECK-NEXT: unknown;
  values = realloc(grown, 2 * sizeof *values);
  SHOW(values);     // CHECK-NEXT: float x 2;
  SHOW(values + 2); // CHECK-NEXT: unknown;
}

static void mappings(void) {
  enum { PART = 1 << 16 };
  long *pages = mmap(NULL, 3 * PART, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap((char *)pages + PART, PART);
  SHOW(pages);                    // CHECK-NEXT: int64 x 8192;
  SHOW((char *)pages + PART);     // CHECK-NEXT: unknown;
  SHOW((char *)pages + 2 * PART); // CHECK-NEXT: int8 x 65536;
}

int main(void) {
  types();
  reallocation();
  mappings();
}
