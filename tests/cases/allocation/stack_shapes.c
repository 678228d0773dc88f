// Objects on the stack that are not plain declarations, and constants.
#include <mpi.h>

struct triple {
  double x, y, z;
};

static void by_value(struct triple triple, int count) {
  MPI_Bcast(&triple, 3, MPI_LONG, 0, MPI_COMM_WORLD); // expect: buffer-type
  MPI_Bcast(&count, 1, MPI_FLOAT, 0, MPI_COMM_WORLD); // expect: buffer-type
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  by_value((struct triple){1, 2, 3}, 4);
  int rows = argc + 2, columns = argc + 3;
  double grid[rows][columns];
  MPI_Bcast(grid, rows * columns, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast(grid[1], columns, MPI_LONG, 0, MPI_COMM_WORLD); // expect: buffer-type
  char text[8];
  MPI_Allgather("halo", 6, MPI_CHAR, text, 6, MPI_CHAR, MPI_COMM_SELF); // expect: buffer-overflow
  MPI_Finalize();
  return 0;
}
