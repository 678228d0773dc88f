// Arenas that are declared as numbers, for their alignment. An array that nobody carves up keeps its type.
#include <mpi.h>
#include <stddef.h>

struct particle {
  float position[3];
  int id;
};

static double pool[256], plain[8];
static size_t used;

static void *take(size_t bytes) {
  void *start = pool + used;
  used += (bytes + 7) / 8;
  return start;
}

static void share(void *buffer, int count, MPI_Datatype type) { MPI_Bcast(buffer, count, type, 0, MPI_COMM_WORLD); }

static void solve(double *work, int n) {
  int *pivots = (int *)(work + n);
  MPI_Bcast(pivots, n, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Bcast(work, n, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

static void share_ints(int *values) {
  MPI_Bcast(values, 4, MPI_INT, 0, MPI_COMM_WORLD); // expect: buffer-type
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int *indices = take(4 * sizeof *indices);
  struct particle *particles = take(2 * sizeof *particles);
  void *scratch = take(16);
  share(indices, 4, MPI_INT);
  share(particles[1].position, 3, MPI_FLOAT);
  share(scratch, 8, MPI_SHORT);
  MPI_Bcast(indices, 4, MPI_FLOAT, 0, MPI_COMM_WORLD); // expect: buffer-type

  double work[16] = {0};
  long words[16] = {0};
  solve(work, 4);
  float *weights = (float *)&words[argc];
  share(weights, 4, MPI_FLOAT);

  share_ints((int *)plain);
  return MPI_Finalize();
}
