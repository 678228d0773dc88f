// `typeart types` shows the same layouts from a program and from its types file, and can write that file anew.
//
// RUN: typeart-clang %s -o program
// RUN: typeart types program --name cell && typeart types program > shown && typeart types | diff - shown
// CHECK: struct cell: 24 bytes, 10 of them padding (id {{[0-9]+}})
// CHECK-NEXT: offset size member
// CHECK-NEXT: 0 3 tag: char[3]
// CHECK-NEXT: 3 5 (padding)
// CHECK-NEXT: 8 8 value: union number
// CHECK-NEXT: 16 3 flags:
// CHECK-NEXT: 19 5 (padding)
// CHECK-NOT: union number:
//
// RUN: mv types.yaml built.yaml && echo '- id: [' > types.yaml && not typeart types
// RUN: typeart types program -o types.yaml && diff types.yaml built.yaml && cat types.yaml.damaged
// CHECK: typeart: error: types.yaml: not a list of types
// CHECK: typeart: warning: {{.*}} it is kept as {{.*}}types.yaml.damaged
// CHECK-NEXT: - id: [
//
// RUN: not typeart types /bin/sh
// CHECK-NEXT: typeart: error: /bin/sh carries no layouts

union number {
  int small;
  double real;
};

struct cell {
  char tag[3];
  union number value;
  _Bool flags[3];
} cells[2];

int main(void) { return cells[0].tag[0]; }
