// The argument names a way to meet a signal.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static void write_checkpoint(int number) { printf("checkpoint after signal %d\n", number); }

static void die_politely(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static int descend(volatile char *above) {
  volatile char frame[1000] = {*above};
  return descend(frame) + frame[1];
}

int main(int argc, char **argv) {
  struct sigaction old;
  void (*volatile nothing)(void) = NULL;
  MPI_Init(&argc, &argv);
  if (!strcmp(argv[1], "checkpoint")) {
    sigaction(SIGTERM, NULL, &old);
    if (old.sa_handler == SIG_DFL && signal(SIGTERM, write_checkpoint) == SIG_DFL) raise(SIGTERM);
  }
  if (!strcmp(argv[1], "handler")) {
    signal(SIGSEGV, die_politely);
    *(volatile int *)nothing = 1;
  }
  if (!strcmp(argv[1], "overflow")) descend(argv[0]);
  if (!strcmp(argv[1], "wild")) nothing();
  MPI_Finalize();
  if (!strcmp(argv[1], "late")) nothing();
}
