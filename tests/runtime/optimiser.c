// Tracking keeps no variable in memory that the optimiser can do without, and leaves tail calls alone.
// RUN: typeart-clang -O2 %route -S -emit-llvm %s -o - | FileCheck %s --check-prefixes=CHECK,PROGRAM
// RUN: typeart-clang -O2 -fPIC %route -S -emit-llvm %s -o - | FileCheck %s --check-prefixes=CHECK,LIBRARY

void use(const void *);
int next(int);

static double factor = 3;
static int sent[4];
// CHECK-NOT: @factor
// CHECK: @typeart.globals = {{.*}} [1 x {{.*}} @sent, i64 16

static void add(double *sum, double term) { *sum += term; }

// CHECK-LABEL: @in_registers(
// CHECK-NOT: {{alloca|call void @__typeart}}
double in_registers(double a, double b) {
  double sum = 0;
  add(&sum, a * factor);
  add(&sum, b);
  return sum;
}

// CHECK-LABEL: @only_indexed(
// CHECK-NOT: call void @__typeart
int only_indexed(int i, int j) {
  int table[8] = {0};
  table[i] = j;
  return table[j];
}

__attribute__((noinline)) static void fill(int *values, int count) {
  while (count--) values[count] = next(count);
}
__attribute__((noinline)) static void forward(int *unused, int *values) { use(values + *unused); }

// CHECK-LABEL: @through_own_functions(
// CHECK-NOT: call void @__typeart_stack_push
// CHECK: @__typeart_stack_push({{.*}}, i64 20,
// CHECK-NOT: call void @__typeart_stack_push
// CHECK: ret
int through_own_functions(int count) {
  int filled[8], forwarded[5];
  fill(filled, count);
  forward(filled, forwarded);
  return filled[1];
}

__attribute__((noinline)) void exported(int *values) { values[next(0)] = 1; }

// CHECK-LABEL: @through_an_exported_function(
// PROGRAM-NOT: call void @__typeart_stack_push
// LIBRARY: call void @__typeart_stack_push
// CHECK: ret
int through_an_exported_function(void) {
  int values[4] = {0};
  exported(values);
  return values[1];
}

// CHECK-LABEL: @passed_on(
// CHECK: @llvm.lifetime.start
// CHECK: @__typeart_stack_push({{.*}}, i64 24,
// CHECK: @use(
// CHECK: @__typeart_stack_pop
// CHECK-NEXT: @llvm.lifetime.end
// CHECK-NOT: @__typeart_stack_pop
// CHECK: call i32 @next
// CHECK-NEXT: ret
int passed_on(void) {
  {
    double values[3];
    use(values);
  }
  use(sent);
  return next(1);
}

// A parameter has no lifetime markers.
// CHECK-LABEL: @passed_on_rarely(
// CHECK-NOT: @__typeart_stack_push
// CHECK: br i1
// CHECK: @__typeart_stack_push({{.*}}, i64 8,
// CHECK: @use(
// CHECK: @__typeart_stack_pop
long passed_on_rarely(long value) {
  if (value < 0) use(&value);
  return value;
}
