// C++ and OpenMP are checked. Fortran is not, and the compiler says so.
// RUN: typeart-clang++ %opt -fopenmp --typeart-bounds --typeart-bounds-recover %s
// RUN: OMP_NUM_THREADS=2 %S/parts/findings %s ./a.out
// CHECK: all 3 findings as expected
// RUN: echo 'end' > empty.f90 && typeart-flang --typeart-bounds -c empty.f90
// CHECK: warning: --typeart-bounds does not check Fortran's indices
#include <string>
#include <vector>

struct Shape {
  virtual ~Shape() = default;
  virtual int corners() const { return 0; }
};
struct Square : virtual Shape {
  int sides[4] = {};
  int area = 0;
  int corners() const override { return 4; }
};
volatile double sink;

int main() {
  auto *squares = new Square[3];
  const int corners = static_cast<Shape &>(squares[2]).corners();
  sink = squares[1].sides[corners];  // expect: index-out-of-bounds
  delete[] squares;

  std::vector<double> values(100);
  const double *data = values.data();
  sink = data[96 + corners];  // expect: index-out-of-bounds
#pragma omp parallel for
  for (int i = 0; i < 100; i++)
    sink = data[i + 1];  // expect: index-out-of-bounds

  try {
    throw std::string("thrown");
  } catch (const std::string &text) {
    sink = text.c_str()[corners];
  }
}
