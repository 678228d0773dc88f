// The checker delays frees. A block that is freed again, by any thread, must still make libc abort.
// RUN: typeart-mpicc %opt %s -o program -pthread
// RUN: for how in free thread; do not typeart run -- %mpirun -np 1 ./program $how; done
// CHECK-NOT: survived
// CHECK: double free
// CHECK-NOT: survived
// CHECK: double free
// CHECK-NOT: survived
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *release(void *block) { return free(block), NULL; }

int main(int argc, char **argv) {
  int provided;
  pthread_t thread;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  float *volatile block = calloc(4, sizeof(float));
  MPI_Bcast(block, 4, MPI_FLOAT, 0, MPI_COMM_WORLD);
  free(block);
  if (*argv[1] == 't') {
    pthread_create(&thread, NULL, release, block);
    pthread_join(thread, NULL);
  } else {
    free(block);
  }
  puts("survived");
  return MPI_Finalize();
}
