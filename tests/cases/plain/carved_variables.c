// Pointers of other types into arrays that are declared as numbers.
// built: plain
#include <mpi.h>

static double pool[64];
static int used;

__attribute__((noinline)) static void *take(int words) { return pool + (used += words) - words; }

static void share(void *buffer, int count, MPI_Datatype type) { MPI_Bcast(buffer, count, type, 0, MPI_COMM_WORLD); }

static void solve(double *work, int n) {
  int *pivots = (int *)(work + n);
  MPI_Bcast(pivots, n, MPI_INT, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int *indices = take(2);
  share(indices, 4, MPI_INT);
  double work[16] = {0};
  solve(work, 4);
  long words[16] = {0};
  float *weights = (float *)&words[argc];
  share(weights, 4, MPI_FLOAT);
  MPI_Bcast(words, 4, MPI_FLOAT, 0, MPI_COMM_WORLD); // expect: buffer-type
  return MPI_Finalize();
}
