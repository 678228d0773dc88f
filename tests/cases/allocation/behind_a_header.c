// Wrappers keep a header in front of what they hand out. Its type says nothing about the bytes behind it.
// with: parts/header_alloc.c
#include <mpi.h>
#include <stddef.h>

void *behind_struct(size_t bytes);
size_t size_behind_struct(void *block);
char *behind_size(size_t bytes);
int aligned_by_hand(void **result, size_t bytes);

struct grid {
  double *cells;
};

static void allocate_cells(struct grid *grid) { aligned_by_hand((void **)&grid->cells, 64); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  void *raw[3] = {behind_struct(64), behind_size(64)};
  aligned_by_hand(&raw[2], 64);
  if (size_behind_struct(raw[0]) != 64) return 1;
  for (int i = 0; i < 3; i++) MPI_Bcast(raw[i], 16, MPI_FLOAT, 0, MPI_COMM_WORLD);

  double *first = behind_struct(64), *second = (double *)behind_size(64), *third;
  aligned_by_hand((void **)&third, 64);
  struct grid grid;
  allocate_cells(&grid);
  MPI_Bcast(first, 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast(first, 8, MPI_UNSIGNED_LONG, 0, MPI_COMM_WORLD);      // expect: buffer-type
  MPI_Bcast(second, 8, MPI_UNSIGNED_LONG, 0, MPI_COMM_WORLD);     // expect: buffer-type
  MPI_Bcast(third, 8, MPI_UNSIGNED_LONG, 0, MPI_COMM_WORLD);      // expect: buffer-type
  MPI_Bcast(grid.cells, 8, MPI_UNSIGNED_LONG, 0, MPI_COMM_WORLD); // expect: buffer-type
  MPI_Finalize();
  return 0;
}
