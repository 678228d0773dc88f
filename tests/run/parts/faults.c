// Each argument names one thing for every rank to do, in order.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static float values[4];

static void wrong_type(void) {
  MPI_Bcast(values, 4, MPI_INT, 0, MPI_COMM_SELF);
}

static void too_long(void) {
  MPI_Bcast(values, 5, MPI_FLOAT, 0, MPI_COMM_SELF);
}

static void act(const char *what) {
  if (!strcmp(what, "right")) {
    MPI_Bcast(values, 4, MPI_FLOAT, 0, MPI_COMM_SELF);
  } else if (!strcmp(what, "type")) {
    wrong_type();
  } else if (!strcmp(what, "overflow")) {
    too_long();
  } else if (!strcmp(what, "flood")) {
    for (int i = 0; i < 100000; i++) {
      wrong_type();
    }
  } else if (!strcmp(what, "die")) {
    MPI_Barrier(MPI_COMM_WORLD);
    raise(SIGKILL);
  } else if (!strcmp(what, "crash")) {
    MPI_Barrier(MPI_COMM_WORLD);
    raise(SIGSEGV);
  } else if (!strcmp(what, "post")) {
    static MPI_Request request;
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Irecv(values, 4, MPI_FLOAT, rank, 0, MPI_COMM_WORLD, &request);
  } else if (!strcmp(what, "hang")) {
    MPI_Barrier(MPI_COMM_WORLD);
    fclose(fopen("hanging", "w"));
    for (;;) {
      pause();
    }
  } else {
    const char *value = getenv(what);
    printf("%s=%s\n", what, value ? value : "");
    fflush(stdout);
  }
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int i = 1; i < argc; i++) {
    act(argv[i]);
  }
  return MPI_Finalize();
}
