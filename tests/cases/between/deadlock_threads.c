// Ranks 0 and 1 have a thread that waits in MPI and one that waits for that thread. Rank 2 is busy for ever.
// ranks: 3
// flags: -pthread
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static int rank;

static void *receive(void *unused) {
  int value;
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // expect: deadlock
  return NULL;
}

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  while (rank == 2) sleep(1);
  pthread_t thread;
  pthread_create(&thread, NULL, receive, NULL);
  pthread_join(thread, NULL);
  MPI_Finalize();
  return 0;
}
