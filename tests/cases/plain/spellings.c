// Ways to write a buffer's argument.
// built: plain
#include <mpi.h>
#include <stdlib.h>

#define CELL(i, j) cells[(i) * 8 + (j)]
#define WEIGHT(i) weights[i]

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  double cells[64] = {0}, *weights = calloc(8 * argc, sizeof *weights);
  MPI_Bcast(&CELL(7, 0), 9, MPI_DOUBLE, 0, MPI_COMM_SELF); // expect: buffer-overflow
  MPI_Bcast(&WEIGHT(1), 4, MPI_FLOAT, 0, MPI_COMM_SELF); // expect: buffer-type
  MPI_Bcast(/* buffer */ (void *)weights, 4, MPI_FLOAT, 0, MPI_COMM_SELF); // expect: buffer-type
  return MPI_Finalize();
}
