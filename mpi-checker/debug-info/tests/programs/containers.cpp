#include <list>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

extern "C" void MPI_Probe(const void *buffer, int line);
#define APART __attribute__((noipa))

struct Point { float x, y; };

template <class T> APART void send(const T &value, int line) {
  MPI_Probe(&value, line);
  __asm__("");
}

struct Base { std::vector<Point> points = std::vector<Point>(3); };

class Domain : Base {
  std::unique_ptr<double[]> field{new double[4]};
  std::map<int, std::vector<long>> halos{{1, {1}}, {2, {1, 2}}, {3, {}}};
  std::unordered_map<int, std::vector<short>> hashed{{1, {1, 2, 3}}};
  std::list<Point> listed{{1, 2}, {3, 4}};
  std::vector<char> packed = std::vector<char>(10);

public:
  APART void exchange() {
    MPI_Probe(&points[2], __LINE__); // is: heap points, 24 bytes, struct Point...
    MPI_Probe(field.get(), __LINE__); // is: heap field, 32 bytes, double...
    MPI_Probe(halos[2].data(), __LINE__); // is: heap halos.second, 16 bytes, long...
    MPI_Probe(hashed[1].data(), __LINE__); // is: heap hashed.second, 6 bytes, short...
    MPI_Probe(&listed.back(), __LINE__); // has: struct Point
    MPI_Probe(packed.data(), __LINE__); // is: heap packed, 10 bytes
    __asm__("" ::"r"(this));
  }
};

namespace solver {
std::vector<int> ranks(5);
}

APART static void temporary() {
  send(2.5, __LINE__); // has: double
  long later;
  send(later = 1, __LINE__); // has: long
}

extern "C" void run() {
  Domain domain;
  domain.exchange();
  std::vector<float> roomy;
  roomy.reserve(100);
  roomy.resize(2);
  send(roomy, __LINE__); // has: stack roomy, 24 bytes, class vector<float
  MPI_Probe(roomy.data(), __LINE__); // is: heap roomy, 8 bytes, float...
  MPI_Probe(solver::ranks.data(), __LINE__); // is: heap ranks, 20 bytes, int...
  static thread_local float mine[2];
  MPI_Probe(mine, __LINE__); // is: threadlocal mine, 8 bytes, float[2]
  temporary();
}
