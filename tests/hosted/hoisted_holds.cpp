// A cast in an accessor is reported to the runtime once, in front of the loop, which is still vectorised.
// RUN: typeart-clang++ -O2 -c %s --typeart-emit=llvm
// CHECK-LABEL: define {{.*}}scale
// CHECK: call preserve_mostcc void @typeart.converted(
// CHECK-NOT: @typeart.converted(
// CHECK: fmul <2 x double>
// CHECK-NOT: call preserve_mostcc void @typeart.converted(
template <class T> struct View {
  void *data;
  T &operator[](int index) const { return static_cast<T *>(data)[index]; }
};

void scale(View<double> view, int count) {
  for (int i = 0; i < count; i++) view[i] *= 3;
}
