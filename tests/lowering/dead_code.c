// Programs rely on constant conditions to drop calls of functions that do not exist, even without an optimiser.
// RUN: typeart-clang --typeart-route=source -O0 -w %s -o program && ./program
// CHECK: 1 2 3
#include <stdio.h>

int missing(void);
static int only_used_by_dead_code(void) { return missing(); }

static int enter_dead_code(void) {
  goto inside;
  if (0) {
    missing();
  inside:
    return 3;
  }
  return missing();
}

int main(int count, char **arguments) {
  if (sizeof(int) == 1)
    only_used_by_dead_code();
  while (0)
    missing();
  if (0 && missing() || count && 0 && missing())
    missing();
  int chosen = 1 ? count : missing();
  switch (sizeof(long)) {
  case 4:
    only_used_by_dead_code();
  case 8:
    printf("%d %d %d\n", chosen, (1 || missing()) + 1, enter_dead_code());
    break;
  default:
    only_used_by_dead_code();
  }
}
