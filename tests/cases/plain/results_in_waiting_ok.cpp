// A variable that waits for a function's result lends its slot to the values inside that function.
// built: plain
// untracked: allowed
#include <mpi.h>

static inline double in_place(double x) {
  MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return x;
}

static inline double by_reference(const double &x) {
  double greatest;
  MPI_Allreduce(&x, &greatest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return greatest;
}

__attribute__((noinline)) void first(double dt) {
  int steps = in_place(1 / dt);
  MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD);
}

static inline long steps_for(double dt) { return by_reference(1 / dt); }

__attribute__((noinline)) void second(double dt) {
  long steps = steps_for(dt);
  MPI_Bcast(&steps, 1, MPI_LONG, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  first(0.1 * argc);
  second(0.1 * argc);
  return MPI_Finalize();
}
