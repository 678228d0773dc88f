// Every rank waits in MPI for a long time, but a thread of rank 0 is only asleep. Then threads race on one channel.
// flags: -pthread
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static int rank;

static void *send_late(void *unused) {
  int value = 0;
  sleep(4);
  MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  return NULL;
}

// A message's length says what it holds.
static void *race(void *is_wide) {
  int narrow = 0, bytes;
  double wide = 0;
  for (int round = 0; round < 300; round++) {
    MPI_Message message;
    MPI_Status status;
    if (rank == 0 && is_wide) MPI_Send(&wide, 1, MPI_DOUBLE, 1, 1, MPI_COMM_WORLD);
    if (rank == 0 && !is_wide) MPI_Send(&narrow, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    if (rank == 0) continue;
    MPI_Mprobe(0, 1, MPI_COMM_WORLD, &message, &status);
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    if (bytes == sizeof wide) MPI_Mrecv(&wide, 1, MPI_DOUBLE, &message, &status);
    else MPI_Mrecv(&narrow, 1, MPI_INT, &message, &status);
  }
  return NULL;
}

int main(int argc, char **argv) {
  int provided, value;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  pthread_t thread;
  if (rank == 0) pthread_create(&thread, NULL, send_late, NULL);
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  if (rank == 0) pthread_join(thread, NULL);
  pthread_create(&thread, NULL, race, &thread);
  race(NULL);
  pthread_join(thread, NULL);
  MPI_Finalize();
  return 0;
}
