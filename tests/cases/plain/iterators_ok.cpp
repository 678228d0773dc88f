// An iterator points at a node by its base.
// built: plain
#include <mpi.h>
#include <map>
#include <vector>
void exchange(std::map<int, std::vector<double>> &halo) {
  for (auto it = halo.begin(); it != halo.end(); ++it)
    MPI_Bcast(it->second.data(), it->second.size(), MPI_DOUBLE, 0, MPI_COMM_WORLD);
}
int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  std::map<int, std::vector<double>> halo;
  halo[0].resize(100);
  halo[1].resize(100);
  exchange(halo);
  MPI_Finalize();
}
