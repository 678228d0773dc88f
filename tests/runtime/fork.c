// A child that is forked while other threads allocate finds no lock held, and only its own thread's stack.
// RUN: typeart-clang %opt %route -pthread %s -o program
// RUN: ./program
// CHECK: done
#include "parts/show.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 2, BLOCKS = 100 };
static atomic_int stop;
static const void *_Atomic other_stack[WORKERS];
static int *_Atomic neighbours[WORKERS];

static void *churn(void *argument) {
  size_t self = (size_t)argument;
  long own[4];
  neighbours[self] = malloc(3 * sizeof(int));
  other_stack[self] = own;
  while (!stop) {
    float *blocks[BLOCKS];
    for (int index = 0; index < BLOCKS; index++) blocks[index] = malloc(4 * sizeof(float));
    for (int index = 0; index < BLOCKS; index++) free(blocks[index]);
  }
  return NULL;
}

int main(void) {
  double own[5];
  pthread_t workers[WORKERS];
  for (size_t index = 0; index < WORKERS; index++) {
    pthread_create(&workers[index], NULL, churn, (void *)index);
    while (!other_stack[index]) sched_yield();
  }
  for (int round = 0; round < 40; round++) {
    pid_t child = fork();
    if (child == 0) {
      for (int index = 0; index < WORKERS; index++) {
        REQUIRE(has_type(neighbours[index], TYPEART_INT32, 3) && is_unknown(other_stack[index]));
        free(neighbours[index]);
      }
      short *fresh = malloc(2 * sizeof *fresh);
      _exit(!(has_type(fresh, TYPEART_INT16, 2) && has_type(own, TYPEART_DOUBLE, 5)));
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  }
  REQUIRE(has_type(other_stack[0], TYPEART_INT64, 4));
  stop = 1;
  for (size_t index = 0; index < WORKERS; index++) pthread_join(workers[index], NULL);
  puts("done");
}
