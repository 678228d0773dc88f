// Under a struct's datatype, a pointer to its first member or to its base stands for the whole.
// built: plain
// untracked: allowed
#include <cstdlib>
#include <mpi.h>
#include <vector>

struct Body {
  double x[3];
};
struct Star : Body {
  int id;
  float mass;
};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int lengths[] = {3, 1, 1};
  MPI_Aint offsets[] = {0, 24, 28};
  MPI_Datatype types[] = {MPI_DOUBLE, MPI_INT, MPI_FLOAT}, star;
  MPI_Type_create_struct(3, lengths, offsets, types, &star);
  MPI_Type_commit(&star);
  double *first = static_cast<Star *>(calloc(3, sizeof(Star)))->x;
  MPI_Bcast(first, 3, star, 0, MPI_COMM_WORLD);
  std::vector<Star> stars(3);
  Body *base = stars.data();
  MPI_Bcast(base, 3, star, 0, MPI_COMM_WORLD);
  int *volatile other = new int[24]();
  MPI_Bcast(other, 3, star, 0, MPI_COMM_WORLD); // expect: buffer-type
  MPI_Type_free(&star);
  return MPI_Finalize();
}
