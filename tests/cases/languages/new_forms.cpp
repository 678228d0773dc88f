// Every form of new gives its type, and every form of delete takes it away.
// flags: -std=c++20
#include <mpi.h>
#include <cstddef>
#include <cstdlib>
#include <new>

#define SHARE(buffer, count, type) MPI_Bcast(buffer, count, type, 0, MPI_COMM_WORLD)

struct Guarded {
  ~Guarded() {}
  int id;
  float weight;
};
struct alignas(64) Line {
  ~Line() {}
  double values[8];
};
struct Pooled {
  static void *operator new(std::size_t bytes) { return std::malloc(bytes); }
  static void operator delete(void *block) { std::free(block); }
  long serial;
};

float *early = static_cast<float *>(std::calloc(4, sizeof(float)));

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  SHARE(early, 4, MPI_INT); // expect: buffer-type

  double *one = new double();
  SHARE(one, 1, MPI_LONG); // expect: buffer-type
  delete one;

  short *maybe = new (std::nothrow) short[argc + 3]();
  SHARE(maybe, 4, MPI_SHORT);
  SHARE(maybe, 1, MPI_FLOAT); // expect: buffer-type
  delete[] maybe;

  Guarded *counted = new Guarded[argc + 2]();
  SHARE(&counted[2].weight, 1, MPI_FLOAT);
  SHARE(&counted[2].id, 1, MPI_FLOAT); // expect: buffer-type
  delete[] counted;

  Line *aligned = new Line[2]();
  SHARE(aligned, 16, MPI_DOUBLE);
  SHARE(aligned, 16, MPI_LONG); // expect: buffer-type
  delete[] aligned;

  Pooled *pooled = new Pooled();
  SHARE(pooled, 1, MPI_DOUBLE); // expect: buffer-type
  delete pooled;

  alignas(Guarded) std::byte room[64] = {};
  SHARE(room, 8, MPI_DOUBLE);
  Guarded *placed = new (room) Guarded();
  SHARE(&placed->id, 1, MPI_INT);
  SHARE(&placed->id, 1, MPI_FLOAT); // expect: buffer-type
  placed->~Guarded();
  SHARE(room, 8, MPI_DOUBLE);
  float *row = new (room) float[argc + 7]();
  SHARE(row, 8, MPI_FLOAT);
  SHARE(row + 7, 1, MPI_INT); // expect: buffer-type
  MPI_Finalize();
}
