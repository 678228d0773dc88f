// Threads see each other's stacks and thread-locals, free each other's blocks, and leave nothing behind.
// RUN: typeart-clang %opt %route -pthread %s -o program
// RUN: ./program
// CHECK: done
#include "parts/show.h"
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

static _Thread_local float per_thread[7];
static const void *volatile stack_array, *volatile thread_array;
static pthread_barrier_t barrier;

static void *lend(void *unused) {
  long values[9];
  stack_array = values;
  thread_array = per_thread;
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  pthread_exit(unused);
}

static void borrow(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, lend, NULL);
  pthread_barrier_wait(&barrier);
  REQUIRE(has_type(stack_array, TYPEART_INT64, 9) && has_type(thread_array, TYPEART_FLOAT, 7));
  pthread_barrier_wait(&barrier);
  pthread_join(thread, NULL);
  REQUIRE(is_unknown(stack_array) && is_unknown(thread_array));
}

static void *short_lived(void *unused) {
  int values[2];
  REQUIRE(has_type(values, TYPEART_INT32, 2) && has_type(per_thread, TYPEART_FLOAT, 7));
  return unused;
}

static long peak_kib_after(int threads) {
  for (pthread_t thread; threads > 0; threads--) {
    pthread_create(&thread, NULL, short_lived, NULL);
    pthread_join(thread, NULL);
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

enum { WORKERS = 4, MAILBOXES = 512 };
static double *_Atomic mailboxes[MAILBOXES];

static void *trade(void *seed) {
  unsigned state = (unsigned)(size_t)seed;
  for (int step = 0; step < 50000; step++) {
    size_t count = 1 + rand_r(&state) % (step % 64 ? 16 : 2048);
    double *block = malloc(count * sizeof *block);
    block[0] = count;
    block = atomic_exchange(&mailboxes[rand_r(&state) % MAILBOXES], block);
    REQUIRE(!block || has_type(block, TYPEART_DOUBLE, block[0]));
    free(block);
  }
  return NULL;
}

int main(void) {
  pthread_barrier_init(&barrier, NULL, 2);
  borrow();
  long warm = peak_kib_after(100);
  REQUIRE(peak_kib_after(10000) - warm < 1024);

  pthread_t workers[WORKERS];
  for (size_t index = 0; index < WORKERS; index++) pthread_create(&workers[index], NULL, trade, (void *)index);
  for (size_t index = 0; index < WORKERS; index++) pthread_join(workers[index], NULL);

  // With signals blocked, a thread's stack is found in another way.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  borrow();
  puts("done");
}
