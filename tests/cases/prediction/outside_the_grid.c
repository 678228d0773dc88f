// Only a periodic dimension wraps around.
#include <mpi.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Comm grid;
  MPI_Init(&argc, &argv);
  MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 1}, (int[]){0, 1}, 0, &grid);
  MPI_Cart_rank(grid, (int[]){1, -1}, &rank);
  MPI_Cart_rank(grid, (int[]){2, 0}, &rank); // expect: invalid-argument
  MPI_Comm_free(&grid);
  return MPI_Finalize();
}
