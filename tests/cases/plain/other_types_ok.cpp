// In each function, debug information suggests another type or size than the buffer has.
// built: plain
// flags: -std=c++20
#include <cstdlib>
#include <memory>
#include <mpi.h>
#include <vector>

[[gnu::noinline]] static void vector_in_registers(unsigned value) {
  std::vector<unsigned> values;
  values.reserve(3);
  values.push_back(value);
  values.push_back(2);
  values.push_back(value);
  MPI_Bcast(values.data(), 3, MPI_UNSIGNED, 0, MPI_COMM_WORLD);
}

struct Message {
  virtual ~Message() = default;
  virtual void *data() = 0;
  long id = 0;
};

struct Forces : Message {
  double values[4] = {};
  void *data() override { return values; }
};

static void derived_object() {
  std::vector<std::unique_ptr<Message>> all;
  all.emplace_back(new Forces);
  MPI_Bcast(all[0]->data(), 4, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

struct Scratch {
  std::vector<double> room = std::vector<double>(64);
  template <class T> T *as() { return reinterpret_cast<T *>(room.data()); }
};

static void typed_by_a_template() {
  Scratch scratch;
  MPI_Bcast(scratch.as<int>(), 8, MPI_INT, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  vector_in_registers(argc);
  derived_object();
  typed_by_a_template();
  return MPI_Finalize();
}
