// The runtime's micro-benchmarks: runtime WORK LIVE_BLOCKS THREADS
// Prints nanoseconds of processor time for each operation, or for `memory` the bytes for each live block.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// The optimiser must assume that the memory is used.
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

// The results of a query are not local variables, whose tracking would be measured with it.
#ifdef PLAIN
struct answer {
  int unused;
};
#define QUERY(address, answer) ({ ESCAPE(address); 1; })
#elif defined PEER
#include <RuntimeInterface.h>
struct answer {
  typeart_type_info info;
};
#define QUERY(address, answer) (typeart_get_type(address, &(answer).info) == TYPEART_OK)
#else
#include <RuntimeInterface.h>
struct answer {
  int id;
  size_t count;
};
#define QUERY(address, answer) (typeart_get_type(address, &(answer).id, &(answer).count) == TYPEART_OK)
#endif

enum { LENGTH = 4, LARGE_LENGTH = 12500, BATCH = 10000 };
static const double SECONDS = 0.2;

struct state {
  double **blocks;
  size_t live;
  uint64_t random;
  struct answer answer;
};

static size_t random_index(struct state *state) {
  state->random = state->random * 6364136223846793005u + 1442695040888963407u;
  return (state->random >> 32) * state->live >> 32;
}

static void require(int condition, const char *complaint) {
  if (!condition) {
    fprintf(stderr, "%s\n", complaint);
    exit(1);
  }
}

static void same_block(struct state *state) {
  (void)state;
  double *block = malloc(LENGTH * sizeof(double));
  ESCAPE(block);
  free(block);
}

static void large_block(struct state *state) {
  (void)state;
  double *block = malloc(LARGE_LENGTH * sizeof(double));
  ESCAPE(block);
  free(block);
}

// Freeing two blocks at a time keeps malloc from giving each index its old address back.
static void random_blocks(struct state *state) {
  size_t first = random_index(state), second = (first + 1 + random_index(state) / 2) % state->live;
  free(state->blocks[first]);
  free(state->blocks[second]);
  state->blocks[first] = malloc(LENGTH * sizeof(double));
  state->blocks[second] = malloc(LENGTH * sizeof(double));
}

__attribute__((noinline)) static void stack_array(struct state *state) {
  (void)state;
  double values[LENGTH];
  ESCAPE(values);
}

static void random_query(struct state *state) {
  require(QUERY(state->blocks[random_index(state)] + 1, state->answer), "a block is not tracked");
}

static void same_query(struct state *state) {
  require(QUERY(state->blocks[state->live / 2] + 1, state->answer), "a block is not tracked");
}

static const struct work {
  const char *name;
  void (*step)(struct state *);
  int operations;
} WORKS[] = {{"same-block", same_block, 1},
             {"large-block", large_block, 1},
             {"random-blocks", random_blocks, 2},
             {"stack-array", stack_array, 1},
             {"random-query", random_query, 1},
             {"same-query", same_query, 1}};

static const struct work *work;
static size_t live;
static pthread_barrier_t start;

static struct state fill(void) {
  struct state state = {malloc(live * sizeof(double *)), live, 1, {0}};
  for (size_t index = 0; index < live; index++) {
    state.blocks[index] = malloc(LENGTH * sizeof(double));
    ESCAPE(state.blocks[index]);
  }
  return state;
}

static double thread_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

static void *measure(void *nanoseconds) {
  struct state state = fill();
  pthread_barrier_wait(&start);
  double begin = thread_seconds(), seconds, operations = 0;
  do {
    for (int step = 0; step < BATCH; step++) work->step(&state);
    operations += BATCH * work->operations;
  } while ((seconds = thread_seconds() - begin) < SECONDS);
  *(double *)nanoseconds = seconds / operations * 1e9;
  return NULL;
}

static double resident_bytes(void) {
  long pages;
  FILE *file = fopen("/proc/self/statm", "r");
  require(file && fscanf(file, "%*d %ld", &pages) == 1, "cannot read /proc/self/statm");
  fclose(file);
  return (double)pages * sysconf(_SC_PAGESIZE);
}

int main(int argc, char **argv) {
  require(argc == 4, "usage: runtime WORK LIVE_BLOCKS THREADS");
  live = strtoul(argv[2], NULL, 10);
  if (!strcmp(argv[1], "memory")) {
    double before = resident_bytes();
    struct state state = fill();
    random_query(&state);
    return printf("%f\n", (resident_bytes() - before) / live) < 0;
  }
  for (size_t index = 0; index < sizeof WORKS / sizeof *WORKS; index++)
    if (!strcmp(argv[1], WORKS[index].name)) work = &WORKS[index];
  int count = atoi(argv[3]);
  require(work && (count == 1 || count == 2), "unknown work, or not 1 or 2 threads");

  pthread_t threads[2];
  double nanoseconds[2] = {0, 0};
  pthread_barrier_init(&start, NULL, count);
  for (int index = 0; index < count; index++) pthread_create(&threads[index], NULL, measure, &nanoseconds[index]);
  for (int index = 0; index < count; index++) pthread_join(threads[index], NULL);
  return printf("%f\n", (nanoseconds[0] + nanoseconds[1]) / count) < 0;
}
