// Both ranks send first twice. That is safe where another thread receives, and not where the sender itself does.
// flags: -pthread
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static int other;

static void *receive(void *tag) {
  int in;
  usleep(100000);
  MPI_Recv(&in, 1, MPI_INT, other, *(int *)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return NULL;
}

int main(int argc, char **argv) {
  int provided, tags[] = {1, 2};
  pthread_t helper;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &other);
  other = 1 - other;
  pthread_create(&helper, NULL, receive, tags);
  MPI_Send(&other, 1, MPI_INT, other, tags[0], MPI_COMM_WORLD);
  pthread_join(helper, NULL);
  MPI_Send(&other, 1, MPI_INT, other, tags[1], MPI_COMM_WORLD); // expect: deadlock-possible
  receive(tags + 1);
  return MPI_Finalize();
}
