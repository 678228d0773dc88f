// Runs each line of a generated program, and prints the numbers of those that hit a trap instruction.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

extern void (*const lines[])(void);
static sigjmp_buf next_line;

static void leave_line(int number) { siglongjmp(next_line, number); }

int main(void) {
  struct sigaction action = {.sa_handler = leave_line};
  sigaction(SIGILL, &action, NULL);
  sigaction(SIGTRAP, &action, NULL);
  sigaction(SIGFPE, &action, NULL);
  for (volatile int line = 0; lines[line]; line++) {
    int number = sigsetjmp(next_line, 1);
    if (number == 0) lines[line]();
    if (number == SIGILL || number == SIGTRAP) printf("%d\n", line + 1);
  }
  return 0;
}
