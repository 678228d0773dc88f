// Accessors return blocks that a dead member, or a vector of the loop's last pass, still points to.
// built: plain
// untracked: allowed
#include <cstdio>
#include <cstdlib>
#include <mpi.h>
#include <vector>

struct Simulation {
  MPI_Comm comm;
  double *weights;
  long owners;
};

__attribute__((noinline)) int *data_of(long list) { return reinterpret_cast<int *>(list); }

__attribute__((noinline)) void set_up(Simulation *s) {
  s->weights = static_cast<double *>(malloc(400));
  MPI_Bcast(s->weights, 0, MPI_DOUBLE, 0, s->comm);
  free(s->weights);
  s->owners = reinterpret_cast<long>(malloc(400));
  MPI_Bcast(data_of(s->owners), 100, MPI_INT, 0, s->comm);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  Simulation simulation = {MPI_COMM_WORLD};
  set_up(&simulation);
  for (int step = 0; step < 4; step++) {
    if (step % 2) {
      long list = reinterpret_cast<long>(malloc(400));
      MPI_Bcast(data_of(list), 100, MPI_INT, 0, MPI_COMM_WORLD);
      free(data_of(list));
    }
    std::vector<double> later(50, 1.0);
    std::printf("%g\n", later[step]);
  }
  return MPI_Finalize();
}
