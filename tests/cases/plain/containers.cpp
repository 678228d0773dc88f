// Arenas, aligned nodes, virtual bases and casts that keep a type.
// built: plain
// untracked: allowed
#include <complex>
#include <memory_resource>
#include <mpi.h>
#include <unordered_map>
#include <vector>

struct Mesh {
  long cells[2] = {};
};
struct Fluid : virtual Mesh {
  int phases = 0;
};
struct Heat : virtual Mesh {
  double flux = 0;
};
struct Coupled : Fluid, Heat {
  float weights[2] = {};
};

struct Field {
  std::vector<float> u = std::vector<float>(8);
  __attribute__((noinline)) void share() {
    MPI_Bcast(u.data(), 8, MPI_INT, 0, MPI_COMM_SELF); // expect: buffer-type
    MPI_Barrier(MPI_COMM_SELF);
  }
};

__attribute__((noinline)) void faults(const std::vector<float> &u, int n) {
  MPI_Bcast(const_cast<float *>(u.data()), 8, MPI_INT, 0, MPI_COMM_SELF); // expect: buffer-type
  std::vector<std::complex<float>> z(n);
  MPI_Bcast(z.data(), n / 2, MPI_C_DOUBLE_COMPLEX, 0, MPI_COMM_SELF); // expect: buffer-type
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  std::pmr::monotonic_buffer_resource arena(1 << 16);
  std::pmr::vector<double> own(16, 1.0, &arena), sum(16, &arena);
  MPI_Allreduce(own.data(), sum.data(), 16, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  std::unordered_map<int, long double> totals{{1, 1.0L}};
  MPI_Bcast(&totals[1], 1, MPI_LONG_DOUBLE, 0, MPI_COMM_WORLD);
  Coupled solver;
  MPI_Bcast(solver.cells, 2, MPI_LONG, 0, MPI_COMM_WORLD);
  Field field;
  field.share();
  faults(field.u, 7 + argc);
  return MPI_Finalize();
}
