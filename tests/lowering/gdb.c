// gdb shows variables, scopes and types.
// RUN: typeart-clang --typeart-route=source -g %s -o program
// RUN: gdb -nx -batch -ex 'break stop' -ex run -ex up -ex 'info args' -ex 'p *cell' -ex 'p cell->next->flux[1]' \
// RUN:   -ex 'p values' -ex 'p shadowed' -ex 'p calls' -ex 'p grid' -ex 'p wave' -ex 'p ticket' -ex 'whatis origin' \
// RUN:   -ex 'ptype struct cell' -ex 'p (real)1 / 4' -ex 'whatis limit' -ex up -ex 'p first.flags' -ex bt ./program

typedef double real;
typedef struct {
  int x, y;
} point;
enum phase { SOLID, LIQUID = 5 };

struct cell {
  real flux[2];
  enum phase phase;
  unsigned flags : 3;
  int charge : 5;
  union {
    char letter;
    unsigned char code;
  };
  struct cell *next;
};

short grid[2][2] = {{1, 2}, {3, 4}};
_Thread_local int ticket = 11;

void stop(void) {}

int visit(struct cell *cell, int count, point origin) {
  static long calls = 40;
  const int limit = 9;
  _Complex double wave = __builtin_complex(1.0, 2.0);
  int shadowed = 1, values[count];
  for (int i = 0; i < count; i++)
    values[i] = i * i;
  calls++;
  {
    float shadowed = 2.5f;
    stop();
  }
  return values[1] + shadowed - origin.x + grid[0][0];
}

int main(void) {
  struct cell second = {{0.25, 0.75}}, first = {{1.5, 2}, LIQUID, 6, -7, {'q'}, &second};
  return visit(&first, 4, (point){3, 4});
}

// CHECK:      Breakpoint 1, stop () at {{.*}}gdb.c:28
// CHECK:      count = 4
// CHECK-NEXT: origin = {x = 3, y = 4}
// CHECK-NEXT: = {flux = {1.5, 2}, phase = LIQUID, flags = 6, charge = -7, {letter = 113 'q', code = 113 'q'}, next = 0x
// CHECK-NEXT: = 0.75
// CHECK-NEXT: = {0, 1, 4, 9}
// CHECK-NEXT: = 2.5
// CHECK-NEXT: = 41
// CHECK-NEXT: = {{[{][{]}}1, 2}, {3, 4}}
// CHECK-NEXT: = 1 + 2i
// CHECK-NEXT: = 11
// CHECK-NEXT: type = point
// CHECK-NEXT: type = struct cell {
// CHECK:        enum phase phase;
// CHECK-NEXT:   unsigned int flags : 3;
// CHECK:        struct cell *next;
// CHECK:      = 0.25
// CHECK-NEXT: type = const int
// CHECK:      = 6
// CHECK:      #1 {{.*}} in visit (cell={{.*}}) at {{.*}}gdb.c:40
// CHECK-NEXT: #2 {{.*}} in main () at {{.*}}gdb.c:47
