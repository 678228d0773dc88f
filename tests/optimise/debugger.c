// A debugger shows an inlined call as a frame, with its own variables.
// RUN: typeart-clang -g --typeart-optimise --typeart-route=source %s; llvm-nm a.out | not grep square
// RUN: gdb -batch -nx -ex 'break debugger.c:12' -ex run -ex continue -ex backtrace -ex 'info locals' ./a.out
// CHECK: #0 {{.*}}square {{.*}}debugger.c:12
// CHECK-NEXT: #1 {{.*}}main {{.*}}debugger.c:17
// CHECK-NEXT: side = 4
// CHECK-NEXT: area = 16
// CHECK-NOT: area

static int square(int side) {
  int area = side * side;
  return area;
}

int main(int argc, char **argv) {
  int small = square(argc + 2);
  int large = square(argc + 3);
  return small + large != 25;
}
