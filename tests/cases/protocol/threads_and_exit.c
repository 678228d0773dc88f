// MPI is called from a second thread without thread support, and is never finalised.
// ranks: 1
// flags: -pthread
#include <mpi.h>
#include <pthread.h>

static void *work(void *unused) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD); // expect: call-order
  return unused;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv); // expect: call-order
  pthread_t thread;
  pthread_create(&thread, 0, work, 0);
  pthread_join(thread, 0);
  return 0;
}
