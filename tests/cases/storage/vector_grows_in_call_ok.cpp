// A vector's size counts when MPI is called, not when its data is asked for.
#include <mpi.h>
#include <vector>

struct Halo {
  std::vector<double> values;
  int pack(int count) {
    values.resize(count);
    return count;
  }
  void pack_and_share(double *data) { MPI_Bcast(data, pack(16), MPI_DOUBLE, 0, MPI_COMM_WORLD); }
};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  Halo halo;
  halo.values.reserve(64);
  MPI_Bcast(halo.values.data(), halo.pack(8), MPI_DOUBLE, 0, MPI_COMM_WORLD);
  halo.pack_and_share(halo.values.data());
  return MPI_Finalize();
}
