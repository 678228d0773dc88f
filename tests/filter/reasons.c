// What the call filter drops and keeps, and why.
// RUN: typeart-clang %route --typeart-call-filter --typeart-explain -w -c %s
#include <math.h>
#include <stdio.h>
#include <string.h>

void MPI_Send(const void *);
void unknown(void *);

// CHECK-DAG: `exported` tracked: has external linkage
int exported;
// CHECK-DAG: `private_counter` filtered: never reaches the target API
static int private_counter;

void bar(int *written, int *sent) {
  *written = 1;
  MPI_Send(sent);
}

void arguments(void) {
  // CHECK-DAG: `a` filtered: never reaches the target API
  // CHECK-DAG: `b` tracked: reaches `MPI_Send` at {{.*}}reasons.c:17
  // CHECK-DAG: `c` tracked: cannot be followed into `unknown`
  // CHECK-DAG: `plain` filtered: its address is never taken
  int a, b, c, plain = 0;
  bar(&a, &b);
  bar(&private_counter, &b);
  unknown(&c);
  printf("%d", plain);
}

int *same(int *pointer) { return pointer; }
int *same_twice(int *pointer) { return same(same(pointer)); }
static int *recurse(int *first, int *second, int depth) { return depth ? recurse(second, first, depth - 1) : first; }

void results(void) {
  // CHECK-DAG: `only_written` filtered
  // CHECK-DAG: `returned` tracked: reaches
  // CHECK-DAG: `swapped_in` tracked: reaches
  int only_written, returned, swapped_in;
  *same_twice(&only_written) = 1;
  MPI_Send(same_twice(&returned));
  MPI_Send(recurse(&returned, &swapped_in, 3));
}

static int *remembered;
static void remember(int *pointer) { remembered = pointer; }
static int *recall(void) { return remembered; }

void through_a_static(void) {
  // CHECK-DAG: `recalled` tracked: reaches
  int recalled;
  remember(&recalled);
  MPI_Send(recall());
}

void harmless(void) {
  // CHECK-DAG: `text` filtered
  // CHECK-DAG: `copy` filtered
  // CHECK-DAG: `exponent` filtered
  // CHECK-DAG: `found_in` tracked: reaches
  char text[8], copy[8], found_in[8] = "a,b";
  int exponent;
  snprintf(text, sizeof text, "%f", frexp(3, &exponent));
  memcpy(copy, text, sizeof copy);
  puts(copy);
  MPI_Send(strchr(found_in, ','));
}

long escapes(void (*callback)(int *), int **slot) {
  // CHECK-DAG: `called_back` tracked: is passed to an unknown callee
  // CHECK-DAG: `stored` tracked: its address is stored where the filter cannot follow
  // CHECK-DAG: `numbered` tracked: {{its address becomes an integer|is used by an operation}}
  int called_back, stored, numbered;
  callback(&called_back);
  *slot = &stored;
  return (long)&numbered;
}

void pointers(void) {
  // CHECK-DAG: `out` filtered: a pointer whose own address is not seen to reach the target API
  // CHECK-DAG: `sent_by_mistake` tracked: reaches
  int *out, *sent_by_mistake;
  unknown(&out);
  MPI_Send(&sent_by_mistake);
}
