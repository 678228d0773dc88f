// The checker's micro-benchmarks on two ranks: mpi ping-pong|allreduce
// Prints the nanoseconds for each call in the median batch.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 101, STEPS = 2000 };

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
    fprintf(stderr, "usage, on two ranks: mpi ping-pong|allreduce\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  int (*step)(int, double *) = strcmp(argv[1], "allreduce") ? ping_pong : allreduce;
  double *values = calloc(2, sizeof *values), nanoseconds[BATCHES];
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
