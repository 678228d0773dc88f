// Without the flag, and in exempt code, the generated code is that of a build with no traps.
// RUN: typeart-clang -O2 --typeart-route=source -S -emit-llvm %s -o plain.ll
// RUN: typeart-clang -O2 --typeart-route=source --typeart-overflow --typeart-overflow-exempt-functions=cells -S -emit-llvm %s -o exempt.ll
// RUN: typeart-clang -O2 --typeart-route=source --typeart-overflow -S -emit-llvm %s -o trapped.ll
// RUN: diff plain.ll exempt.ll
// RUN: grep -h 'mul nsw\|call.*smul.with.overflow' plain.ll trapped.ll
// CHECK: mul nsw i32
// CHECK-NEXT: @llvm.smul.with.overflow.i32
int cells(int nx, int ny) { return nx * ny; }
