// Seeded random allocations, holds, scopes and queries agree with a plain table. Threads take turns with the same
// blocks, so whatever one of them remembers is made stale by the others.
// RUN: typeart-clang %opt %route -pthread %s -o program
// RUN: ./program
// RUN: %clang %S/parts/without_membarrier.c -o without-membarrier && test "$(./without-membarrier ./program)" = done
// CHECK: done
#include "parts/show.h"
#include <pthread.h>

enum { BLOCKS = 400, THREADS = 3, TURNS = 150, STEPS = 300, RAW = TYPEART_INT8 };

static struct block {
  void *base;
  size_t bytes;
  int id;
} blocks[BLOCKS];

struct scope {
  const struct scope *outer;
  const void *base;
  size_t count;
};

static unsigned seed = 9;
static pthread_barrier_t turn_is_over;
static void (*volatile unseen_free)(void *) = free;

static size_t below(size_t limit) { return rand_r(&seed) % limit; }

// Few sizes, so that addresses come back, and some for each tier of the map.
static size_t some_size(void) { return below(16) ? 8 * (1 + below(6)) : below(8) ? 5000 : 2 << 20; }

static void check(const struct block *block) {
  if (!block->base) return;
  size_t size = typeart_get_type_size(block->id), count = block->bytes / size, index = below(2) ? 0 : below(count);
  REQUIRE(has_type((char *)block->base + index * size, block->id, count - index));
}

// A query names the type that a block had first.
static void hold(struct block *block) {
  int id = below(2) ? TYPEART_DOUBLE : TYPEART_INT32;
  if (id == TYPEART_DOUBLE)
    *(volatile double *)block->base = 1;
  else
    *(volatile int *)block->base = 1;
  if (block->id == RAW) block->id = id;
}

static void step(void) {
  struct block *block = &blocks[below(below(2) ? 8 : BLOCKS)];
  void *volatile old = block->base;
  size_t roll = below(10);
  if (!old) {
    block->bytes = some_size();
    block->base = malloc(block->bytes);
    block->id = RAW;
  } else if (roll < 2) {
    roll ? free(block->base) : unseen_free(block->base);
    block->base = NULL;
  } else if (roll < 3) {
    block->bytes = some_size();
    block->base = realloc(block->base, block->bytes);
  } else if (roll < 8) {
    hold(block);
  }
  REQUIRE(!old || old == block->base || is_unknown(old));
  check(block);
  check(&blocks[below(BLOCKS)]);
}

static void in_scope(const struct scope *outer, int *steps_left) {
  size_t count = 1 + below(5);
  float own[count];
  struct scope scope = {outer, own, count};
  while (--*steps_left > 0 && (!outer || below(8))) {
    if (!below(8)) in_scope(&scope, steps_left);
    step();
    for (const struct scope *live = &scope; live; live = live->outer)
      REQUIRE(has_type(live->base, TYPEART_FLOAT, live->count));
  }
}

static void *take_turns(void *self) {
  for (size_t turn = 0; turn < TURNS; turn++) {
    if (turn % THREADS == (size_t)self) in_scope(NULL, &(int){STEPS});
    pthread_barrier_wait(&turn_is_over);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  pthread_barrier_init(&turn_is_over, NULL, THREADS);
  for (size_t index = 0; index < THREADS; index++) pthread_create(&threads[index], NULL, take_turns, (void *)index);
  for (size_t index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
  puts("done");
}
