// An error handler may throw or jump through the checker, which goes on checking afterwards.
// RUN: typeart-mpic++ -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX %s -o program
// RUN: not typeart run -- %mpirun -np 1 ./program
// CHECK: caught
// CHECK: jumped
// CHECK: error[buffer-type]: MPI_Bcast reads `float` as MPI_INT (rank 0, 2 times)
#include <mpi.h>
#include <csetjmp>
#include <cstdio>
#include <initializer_list>

static std::jmp_buf retry;

static void handle(MPI_Comm *, int *code, ...) {
  if (*code == MPI_ERR_RANK) throw *code;
  std::longjmp(retry, 1);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(handle, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Errhandler_free(&handler);
  static float values[2];
  for (int code : {MPI_ERR_RANK, MPI_ERR_TAG}) {
    try {
      if (setjmp(retry) == 0) MPI_Comm_call_errhandler(MPI_COMM_WORLD, code);
      std::puts("jumped");
    } catch (int) {
      std::puts("caught");
    }
    MPI_Bcast(values, 2, MPI_INT, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
