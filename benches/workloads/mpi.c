// The checker's micro-benchmarks on two ranks: mpi ping-pong|allreduce|halo
// Prints the nanoseconds for each call in the median batch.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 101, STEPS = 2000, SIDES = 6, MOST = 32 };

// Each step returns the number of calls that a rank makes in it.
static int ping_pong(int rank, double *values) {
  if (rank == 1) MPI_Recv(values, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Send(values, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
  if (rank == 0) MPI_Recv(values, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return 2;
}

static int allreduce(int rank, double *values) {
  (void)rank;
  MPI_Allreduce(values, values + 1, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return 1;
}

// Its tags and counts change from step to step, so that no call repeats an earlier one.
static int halo(int rank, double *values) {
  static int step;
  MPI_Request requests[2 * SIDES];
  int count = 1 + step % MOST, tag = step % 100 * SIDES;
  step++;
  for (int side = 0; side < SIDES; side++)
    MPI_Irecv(values + side * MOST, MOST, MPI_DOUBLE, 1 - rank, tag + side, MPI_COMM_WORLD, &requests[side]);
  for (int side = SIDES; side < 2 * SIDES; side++)
    MPI_Isend(values + side * MOST, count, MPI_DOUBLE, 1 - rank, tag + side - SIDES, MPI_COMM_WORLD, &requests[side]);
  MPI_Waitall(2 * SIDES, requests, MPI_STATUSES_IGNORE);
  return 2 * SIDES + 1;
}

static int ascending(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc != 2 || ranks != 2) {
    fprintf(stderr, "usage, on two ranks: mpi ping-pong|allreduce|halo\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  int (*step)(int, double *) = !strcmp(argv[1], "halo") ? halo : strcmp(argv[1], "allreduce") ? ping_pong : allreduce;
  double *values = calloc(2 * SIDES * MOST, sizeof *values), nanoseconds[BATCHES];
  for (int batch = 0; batch < BATCHES; batch++) {
    double start = MPI_Wtime(), calls = 0;
    for (int index = 0; index < STEPS; index++) calls += step(rank, values);
    nanoseconds[batch] = (MPI_Wtime() - start) / calls * 1e9;
  }
  qsort(nanoseconds, BATCHES, sizeof *nanoseconds, ascending);
  if (rank == 0) printf("%f\n", nanoseconds[BATCHES / 2]);
  free(values);
  MPI_Finalize();
}
