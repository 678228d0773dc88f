// Threads that make, use and free datatypes and requests at once are handed each other's old handles.
// ranks: 1
// flags: -pthread
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

static void *work(void *argument) {
  int tag = *(int *)argument;
  for (int round = 0; round < 200; round++) {
    int length = 1 + (tag + round) % 5, done = 0;
    double *sent = calloc(length, sizeof *sent), *received = calloc(length, sizeof *received);
    MPI_Datatype all;
    MPI_Request r[2];
    MPI_Type_contiguous(length, MPI_DOUBLE, &all);
    MPI_Type_commit(&all);
    MPI_Irecv(received, 1, all, 0, tag, MPI_COMM_WORLD, r);
    MPI_Isend(sent, 1, all, 0, tag, MPI_COMM_WORLD, r + 1);
    MPI_Type_free(&all);
    while (!done) MPI_Test(r, &done, MPI_STATUS_IGNORE);
    free(received);
    MPI_Wait(r + 1, MPI_STATUS_IGNORE);
    free(sent);
  }
  return NULL;
}

int main(int argc, char **argv) {
  int provided, tags[] = {0, 1, 2, 3};
  pthread_t threads[4];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  for (int i = 0; i < 4; i++) pthread_create(threads + i, NULL, work, tags + i);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  MPI_Finalize();
  return 0;
}
