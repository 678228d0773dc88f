// A temporary that is bound to a reference has its type.
#include <mpi.h>

template <class T> T sum(const T &part, MPI_Datatype type) {
  T total;
  MPI_Reduce_local(&part, &(total = T()), 1, type, MPI_SUM);
  return total;
}

template <class T> void share(T &&value) {
  MPI_Bcast(&value, 1, MPI_FLOAT, 0, MPI_COMM_WORLD); // expect: buffer-type
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  sum(argc * 2.0, MPI_DOUBLE);
  share(argc + 1);
  MPI_Finalize();
}
