// RUN: typeart-clang --typeart-emit=c --typeart-{heap,stack,global}=false %s -o printed.c
// RUN: FileCheck --match-full-lines %s < printed.c
// RUN: gcc -std=c11 -pedantic-errors -c printed.c && %clang -std=c11 -pedantic-errors -c printed.c
struct cell { double flux[3]; struct cell *next; };
long seconds = 24 * 60 * 60;

double total(struct cell *cells, int größe) {
  double total = 0;
  for (int i = 0; i < größe; i++)
    total += cells[i].flux[1 + 1] * (1.0 / 3);
  while (cells->next) cells = cells->next;
  do seconds--; while (seconds % 60);
  if (größe < 0) return -1;
  else if (größe == 0) return 0;
  return total;
}

// CHECK: struct cell {
// CHECK-NEXT: double flux[3];
// CHECK: #line 5 "{{.*}}readable.c"
// CHECK-NEXT: long seconds = 24 * 60 * 60;
// CHECK: double total(struct cell *cells, int größe) {
// CHECK-NEXT: double total = 0;
// CHECK-NEXT: for (int i = 0; i < größe; i++) {
// CHECK-NEXT: total += cells[i].flux[1 + 1] * (1.0 / 3); }
// CHECK-NEXT: while (cells->next) { cells = cells->next; }
// CHECK-NEXT: do { seconds--; } while (seconds % 60);
// CHECK-NEXT: if (größe < 0) { return -1;
// CHECK-NEXT: } else if (größe == 0) { return 0; }
// CHECK-NEXT: return total;
