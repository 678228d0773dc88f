// A member that is an array of characters holds what its pointer says.
#include <mpi.h>
#include <new>

template <class T, int N> struct SmallVector {
  alignas(T) char storage[N * sizeof(T)];
  int size = 0;
  T *data() { return reinterpret_cast<T *>(storage); }
  void push_back(T value) { new (data() + size++) T(value); }
};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  SmallVector<double, 8> values;
  for (int i = 0; i < 4; i++) values.push_back(i);
  MPI_Bcast(values.data(), 4, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast(&values.size, 1, MPI_FLOAT, 0, MPI_COMM_WORLD); // expect: buffer-type
  return MPI_Finalize();
}
