// Objects constructed in an arena that is declared as std::max_align_t or uint64_t, for its alignment.
// built: plain
// untracked: allowed
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <mpi.h>
#include <new>
#include <vector>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  static std::max_align_t arena[64];
  float *f = new (arena) float[8]();
  MPI_Bcast(f, 8, MPI_FLOAT, 0, MPI_COMM_WORLD);
  std::uint64_t words[128];
  std::pmr::monotonic_buffer_resource pool(words, sizeof words);
  std::pmr::vector<double> values(16, &pool);
  MPI_Bcast(values.data(), 16, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
