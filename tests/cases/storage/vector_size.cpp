// A vector ends at its size, however the pointer to its elements travels.
#include <mpi.h>
#include <vector>

__attribute__((noinline)) static void fill(double *values, int count) {
  MPI_Bcast(values, count, MPI_DOUBLE, 0, MPI_COMM_SELF); // expect: buffer-overflow
}

struct Halo {
  std::vector<std::vector<int>> parts{2};
  void exchange(int side) {
    parts[side].push_back(1), parts[side].push_back(2), parts[side].push_back(3);
    MPI_Bcast(&parts[side][1], 2, MPI_INT, 0, MPI_COMM_SELF);
    MPI_Bcast(&parts[side][1], 3, MPI_INT, 0, MPI_COMM_SELF); // expect: buffer-overflow
  }
};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  std::vector<double> values(8);
  double *start = values.data();
  values.resize(4);
  fill(values.data(), 5);
  MPI_Bcast(std::data(values), 5, MPI_DOUBLE, 0, MPI_COMM_SELF); // expect: buffer-overflow
  MPI_Bcast(start, 5, MPI_DOUBLE, 0, MPI_COMM_SELF); // expect: buffer-overflow
  values.resize(8);
  MPI_Bcast(start, 8, MPI_DOUBLE, 0, MPI_COMM_SELF);

  std::vector<double> other(2);
  other.swap(values);
  MPI_Bcast(start, 8, MPI_DOUBLE, 0, MPI_COMM_SELF);

  std::vector<char> bytes;
  bytes.reserve(16);
  MPI_Bcast(bytes.data(), 4, MPI_INT, 0, MPI_COMM_SELF); // expect: buffer-overflow
  Halo().exchange(argc);
  return MPI_Finalize();
}
