// The optimiser is told what Clang tells it, so the same loops are vectorised.
// RUN: typeart-clang --typeart-route=source -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o -
// RUN: loops() { "$@" -O2 -c %s -Rpass=loop-vectorize 2>&1 | grep -o '[0-9]*:[0-9]*: remark.*'; }
// RUN: loops %clang > expected && loops typeart-clang --typeart-route=source | diff expected - && wc -l < expected

struct grid {
  int length;
  double *values;
  _Bool ready;
};

// CHECK: @table = dso_local global [8 x i32] zeroinitializer, align 16
int table[8];

// CHECK-LABEL: define dso_local void @scale(ptr noalias noundef %{{.*}}, ptr noundef %{{.*}}, i16 noundef signext
// CHECK:       call void @llvm.lifetime.start
// CHECK:       getelementptr inbounds double
// CHECK:       call double @llvm.fmuladd.f64
// CHECK:       add nsw i32
// CHECK:       br label {{.*}} !llvm.loop
void scale(double *restrict to, const double *from, short count) {
  for (int i = 0; i < count; i++)
    to[i] = from[i] * 3 + 1;
}

// Only the types say that the stores leave the length and the pointer alone.
// CHECK-LABEL: @clear(
// CHECK:       getelementptr inbounds nuw i8, ptr {{.*}}, i64 16
// CHECK-NEXT:  load i8, {{.*}} !tbaa {{.*}} !range
void clear(struct grid *grid) {
  if (grid->ready)
    for (int i = 0; i < grid->length; i++)
      grid->values[i] = i;
}

// CHECK-LABEL: @sum(
// CHECK:       call void @llvm.memcpy{{.*}} !tbaa.struct
// CHECK:       getelementptr inbounds nuw i32
int sum(const int *values, const struct grid *shared) {
  struct grid grid = *shared;
  int total = 0;
  for (unsigned i = 0; i != grid.length; i++)
    total += values[i];
  return total;
}

// CHECK: !{!"llvm.loop.mustprogress"}
// CHECK: {{^}}3{{$}}
