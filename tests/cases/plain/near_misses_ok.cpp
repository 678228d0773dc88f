// Memory that is not what the nearest variable or pointer says.
// built: plain
// untracked: allowed
#include <cstdint>
#include <memory>
#include <mpi.h>
#include <vector>

template <class T, int N> struct SmallVector {
  alignas(T) char storage[N * sizeof(T)];
  int size = 0;
  T *data() { return reinterpret_cast<T *>(storage); }
  void push_back(T value) { new (data() + size++) T(value); }
};

struct Field {
  virtual ~Field() = default;
  virtual void *data() = 0;
  int id = 0;
};
// Its member starts in the padding of its base.
struct Flags : Field {
  int values[4] = {};
  void *data() override { return values; }
};

struct Scratch {
  std::vector<std::uint64_t> words = std::vector<std::uint64_t>(8);
  template <class T> T *as() { return reinterpret_cast<T *>(words.data()); }
};

struct {
  int cells = 8;
} grid;

[[gnu::noinline]] void share(void *floats) { MPI_Bcast(floats, 8, MPI_FLOAT, 0, MPI_COMM_WORLD); }

[[gnu::noinline]] double sum(const double &part) {
  double total;
  MPI_Allreduce(&part, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return total;
}

// The temporary lies where `cells` will.
[[gnu::noinline]] static double step() {
  double total = sum(0.5 * grid.cells);
  long cells = grid.cells;
  MPI_Bcast(&cells, 1, MPI_LONG, 0, MPI_COMM_WORLD);
  return total;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  std::unique_ptr<Field> field(new Flags);
  MPI_Bcast(field->data(), 4, MPI_INT, 0, MPI_COMM_WORLD);
  Scratch scratch;
  share(scratch.as<float>());
  SmallVector<double, 8> values;
  values.push_back(step());
  MPI_Bcast(values.data(), 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
