// Signals arrive inside the runtime. A handler may get no answer there, but never a wrong one, and nothing hangs.
// RUN: typeart-clang %opt %route %s -o program
// RUN: ./program
// CHECK: done
#include "parts/show.h"
#include <CallbackInterface.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

static _Alignas(4096) char arena[4096];
static float global[6];
static volatile sig_atomic_t handled, answered, jumps;
static sigjmp_buf escape;

static void query(int signal) {
  short own[3];
  // The alternate stack is a raw heap block, which shows where a variable on it has no record.
  int id = TYPEART_INT8;
  typeart_get_type_id(own, &id);
  REQUIRE(has_type(own, TYPEART_INT16, 3) || id == TYPEART_INT8);
  REQUIRE(has_type(global, TYPEART_FLOAT, 6) || is_unknown(global));
  answered += has_type(own, TYPEART_INT16, 3);
  __typeart_alloc(arena + 64, TYPEART_INT64, 1);
  __typeart_free(arena + 64);
  handled++;
}

static void jump(int signal) { siglongjmp(escape, 1); }

static void every(long microseconds, void (*handler)(int), int flags) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

__attribute__((noinline)) static void use_stack(void) {
  int values[4];
  REQUIRE(has_type(values, TYPEART_INT32, 4));
}

static void work_until(int signals) {
  while (handled < signals) {
    __typeart_alloc(arena, TYPEART_DOUBLE, 2);
    REQUIRE(has_type(arena, TYPEART_DOUBLE, 2) && is_unknown(arena + 64));
    __typeart_free(arena);
    use_stack();
  }
}

int main(void) {
  every(200, query, 0);
  work_until(500);
  sigaltstack(&(stack_t){.ss_sp = malloc(1 << 18), .ss_size = 1 << 18}, NULL);
  every(200, query, SA_ONSTACK);
  work_until(1000);
  REQUIRE(answered > 0);

  if (!sigsetjmp(escape, 1)) every(200, jump, 0);
  if (++jumps < 300)
    for (;;) use_stack();
  every(0, SIG_IGN, 0);
  double *block = malloc(sizeof *block);
  REQUIRE(has_type(block, TYPEART_DOUBLE, 1));
  puts("done");
}
