// Atomic updates of every size lose nothing when threads race.
// RUN: typeart-clang --typeart-route=source %opt -w -pthread %s -latomic -o program && timeout 60 ./program
// CHECK: 32 20000 -20000 20000 20000 20000 20000 1
// CHECK-NEXT: 32 20000 60000
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { THREADS = 4, ROUNDS = 5000 };

struct small {
  unsigned char bytes[4];
};
struct large {
  long values[3];
};

static char memory[THREADS * ROUNDS + 1];
static _Atomic unsigned char byte;
static _Atomic int word = 0;
static _Atomic __int128 wide;
static _Atomic float single;
static _Atomic long double extended;
static char *_Atomic pointer = memory;
static _Atomic long mixed;
static _Atomic _Bool flag;
static _Atomic struct small small;
static _Atomic struct large large;

static void *work(void *unused) {
  for (int round = 0; round < ROUNDS; round++) {
    byte++, word += 1, wide--, single += 1, ++extended, pointer++, mixed += 1.5, flag |= 2;

    struct small seen = small, next;
    do
      next = seen, next.bytes[2]++;
    while (!atomic_compare_exchange_weak(&small, &seen, next));

    struct large before = atomic_load(&large), after;
    do
      after = (struct large){{before.values[0] + 1, 0, before.values[2] + 3}};
    while (!atomic_compare_exchange_strong(&large, &before, after));
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  printf("%d %d %ld %g %Lg %ld %ld %d\n", byte, word, (long)wide, (double)single, extended, pointer - memory, mixed, flag);
  struct small few = small;
  struct large last = atomic_exchange(&large, (struct large){0});
  printf("%d %ld %ld\n", few.bytes[2], last.values[0], last.values[2]);
}
