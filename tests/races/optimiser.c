// RUN: typeart-clang -O2 %route --typeart-races -S -emit-llvm %s -o - | FileCheck %s

// A loop's range is checked in front of it, and the loop is vectorised.
// CHECK-LABEL: define {{.*}} @scale(
// CHECK-COUNT-2: call void @__typeart_access(
// CHECK: fmul <2 x double>
// CHECK-NOT: call void @__typeart_access
void scale(double *restrict to, double *from, long count) {
  for (long i = 0; i < count; i++) to[i] = 3 * from[i];
}

// Memory that stays in its function has no check once its accessor is inlined.
// CHECK-LABEL: define {{.*}} @private_sum(
// CHECK-NEXT: = add
// CHECK-NEXT: ret i32
static int first(int *pair) { return pair[0] + pair[1]; }
int private_sum(int a, int b) { return first((int[]){a, b}); }
