// The configuration file describes an allocator in a library that is built without tracking.
// plain: parts/arena.c
// flags: --typeart-config=%S/parts/arena.yaml
#include <mpi.h>
#include <stddef.h>

void *arena_take(const char *label, int count, size_t size);
void arena_take_into(size_t bytes, void *result);
void arena_return(void *block);

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  double *field = arena_take("field", 8, sizeof(double));
  int *ids;
  arena_take_into(4 * sizeof(int), &ids);
  MPI_Bcast(field, 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast(field, 8, MPI_LONG, 0, MPI_COMM_WORLD); // expect: buffer-type
  MPI_Bcast(ids, 5, MPI_INT, 0, MPI_COMM_WORLD);    // expect: buffer-overflow
  arena_return(field);
  MPI_Finalize();
  return 0;
}
