// A mutex in a shared window orders ranks, and a pipe orders threads. A signal handler may read the window at any time.
// flags: --typeart-races -pthread
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static struct {
  pthread_mutex_t mutex;
  int counter, constant, own[2];
} *shared;
static int rank, ends[2];
static volatile sig_atomic_t seen;

static void tick(int number) { seen = number + shared->constant; }

static void *write_first(void *unused) {
  shared->own[rank] = 1;
  return write(ends[1], "", 1) == 1 ? NULL : unused;
}

int main(int argc, char **argv) {
  int level, unit;
  MPI_Aint bytes;
  MPI_Win window;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate_shared(rank ? 0 : sizeof *shared, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &shared, &window);
  MPI_Win_shared_query(window, 0, &bytes, &unit, &shared);
  if (rank == 0) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared->mutex, &attributes);
    shared->counter = shared->constant = 0;
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int round = 0; round < 9; round++) {
    pthread_mutex_lock(&shared->mutex);
    shared->counter++;
    pthread_mutex_unlock(&shared->mutex);
  }

  signal(SIGALRM, tick);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
  for (int round = 0; round < 200000; round++) MPI_Comm_size(MPI_COMM_WORLD, &unit);
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);

  pthread_t thread;
  char byte;
  if (pipe(ends) || pthread_create(&thread, NULL, write_first, NULL) || read(ends[0], &byte, 1) != 1) return 1;
  shared->own[rank] = 2;
  pthread_join(thread, NULL);
  MPI_Bcast(&unit, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
