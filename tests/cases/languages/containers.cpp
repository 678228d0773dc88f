// Containers, smart pointers and custom allocators keep their element types, and templates have readable names.
// flags: -std=c++17
// CHECK: geometry::Point<float, 3>
#include <mpi.h>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <valarray>
#include <vector>

#define SHARE(buffer, count, type) MPI_Bcast(buffer, count, type, 0, MPI_COMM_WORLD)

namespace geometry {
template <class T, int N> struct Point {
  T at[N];
};
} // namespace geometry

template <class T> struct Aligned {
  using value_type = T;
  T *allocate(std::size_t count) {
    void *block;
    return posix_memalign(&block, 64, count * sizeof(T)) ? nullptr : static_cast<T *>(block);
  }
  void deallocate(T *block, std::size_t) { std::free(block); }
};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  std::vector<geometry::Point<float, 3>> points;
  for (int i = 0; i < 5; i++) points.push_back({});
  SHARE(points.data(), 15, MPI_FLOAT);
  SHARE(points.data(), 15, MPI_INT); // expect: buffer-type

  std::vector<double, Aligned<double>> aligned(4);
  SHARE(aligned.data(), 4, MPI_LONG); // expect: buffer-type
  SHARE(aligned.data(), 4, MPI_DOUBLE);

  auto shared = std::make_shared<double>();
  SHARE(shared.get(), 1, MPI_DOUBLE);
  SHARE(shared.get(), 1, MPI_LONG); // expect: buffer-type

  std::map<int, float> table{{1, 2}};
  SHARE(&table[1], 1, MPI_FLOAT);
  SHARE(&table[1], 1, MPI_INT); // expect: buffer-type

  std::deque<long> queue(3);
  SHARE(&queue[1], 1, MPI_DOUBLE); // expect: buffer-type
  std::valarray<int> values(6);
  SHARE(&values[0], 6, MPI_FLOAT); // expect: buffer-type
  MPI_Finalize();
}
