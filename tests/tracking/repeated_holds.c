// A conversion that repeats another costs no second call, unless the memory may have been used anew in between.
// RUN: typeart-clang -O2 %route -S -emit-llvm %s -o - | grep -E '^define|call.*@typeart[.]converted' | FileCheck %s
void other(void);

// CHECK-LABEL: @repeated(
// CHECK-NEXT: @typeart.converted(
// CHECK-NEXT: define
void repeated(void *data, int more) {
  ((double *)data)[0] = 1;
  if (more) ((volatile double *)data)[1] = 2;
  ((double *)data)[2] = 3;
}

// CHECK-SAME: @after_a_call(
// CHECK-NEXT: @typeart.converted(
// CHECK-NEXT: @typeart.converted(
void after_a_call(void *data, int more) {
  ((double *)data)[0] = 1;
  if (more) other();
  ((double *)data)[1] = 2;
}

// CHECK-LABEL: @on_one_path(
// CHECK-NEXT: @typeart.converted(
// CHECK-NEXT: @typeart.converted(
void on_one_path(void *data, int first) {
  if (first) ((double *)data)[0] = 1;
  ((double *)data)[1] = 2;
}

// CHECK-LABEL: @another_type(
// CHECK-NEXT: @typeart.converted(
// CHECK-NEXT: @typeart.converted(
void another_type(void *data) {
  ((double *)data)[0] = 1;
  ((int *)data)[2] = 2;
}
