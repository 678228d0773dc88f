// Ways to put a payload behind a header, whose block happens to be a whole number of headers.
#include <mpi.h>
#include <stdlib.h>

struct header {
  long length, tag;
};
struct tagged {
  int kind;
  union {
    double reals[1];
    int integers[1];
  } data;
};
struct message {
  int length;
  double values[];
};

static struct header *make(size_t bytes) { return calloc(1, bytes); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int n = 7 + argc;
  size_t bytes = sizeof(struct header) + n * sizeof(double) + 16;
  struct header *named = calloc(1, bytes), *made = make(bytes);
  MPI_Bcast(named + 1, n, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast((void *)(made + 1), n, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast((char *)made + sizeof *made, n, MPI_DOUBLE, 0, MPI_COMM_WORLD);

  struct tagged *tagged = calloc(1, sizeof *tagged + 7 * sizeof(double));
  MPI_Bcast(tagged->data.reals, 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast(tagged->data.integers, 16, MPI_INT, 0, MPI_COMM_WORLD);

  union {
    struct message message;
    char room[128];
  } reserved = {0};
  MPI_Bcast(reserved.message.values, 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  free(named), free(made), free(tagged);
  return MPI_Finalize();
}
