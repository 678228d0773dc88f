// A compound literal of an inlined function shares its slot with a variable that the caller has yet to use.
// built: plain
// untracked: allowed
#include <mpi.h>
#include <stdio.h>
static int all_ok(void) {
  int n;
  MPI_Allreduce((int[]){1}, &n, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return n;
}
static void make_grid(MPI_Comm *grid, int np) {
  MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){np, 1}, (int[]){1, 1}, 0, grid);
}
static void make_type(MPI_Datatype *t) {
  MPI_Type_create_struct(2, (int[]){3, 1}, (MPI_Aint[]){0, 24}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, t);
}
static void run(int np) {
  MPI_Comm grid;
  MPI_Datatype t;
  make_grid(&grid, np);
  make_type(&t);
  int n = all_ok();
  double dt = 0.1, dtmin;
  MPI_Allreduce(&dt, &dtmin, 1, MPI_DOUBLE, MPI_MIN, grid);
  printf("%d %g\n", n, dtmin);
  MPI_Type_free(&t);
  MPI_Comm_free(&grid);
}
int main(int argc, char **argv) {
  int np;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &np);
  run(np);
  MPI_Finalize();
}
