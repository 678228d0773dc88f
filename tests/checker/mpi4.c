// Large-count, partitioned and persistent collective calls, which of our two libraries only MPICH has.
// RUN: TYPEART_MPICC=mpicc.mpich typeart-mpicc %s -o program
// RUN: not typeart run --reductions -- mpirun.mpich -np 1 ./program
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm self = MPI_COMM_SELF;
  MPI_Request r;
  MPI_Datatype corner;
  static int n[6], m[6];
  static float f[6];

  // CHECK-DAG: error[buffer-overflow]: MPI_Bcast_c reads 4294967297 x MPI_INT
  MPI_Bcast_c(n, (1L << 32) + 1, MPI_INT, 0, self);
  // CHECK-DAG: error[buffer-type]: MPI_Gatherv_c writes MPI_INT into `float`
  MPI_Gatherv_c(n, 2, MPI_INT, f, (MPI_Count[]){2}, (MPI_Aint[]){4}, MPI_INT, 0, self);
  // CHECK-DAG: error[buffer-overflow]: MPI_Bcast reads 1 x subarray of MPI_INT, up to 8 bytes past
  MPI_Type_create_subarray_c(2, (MPI_Count[]){2, 4}, (MPI_Count[]){1, 2}, (MPI_Count[]){1, 2}, MPI_ORDER_C, MPI_INT, &corner);
  MPI_Type_commit(&corner);
  MPI_Bcast(n, 1, corner, 0, self);
  MPI_Type_free(&corner);
  // CHECK-DAG: error[buffer-overflow]: MPI_Psend_init reads 8 x MPI_INT
  MPI_Psend_init(n, 4, 2, MPI_INT, 0, 0, self, MPI_INFO_NULL, &r);
  MPI_Request receive;
  MPI_Precv_init(m, 1, 8, MPI_INT, 0, 0, self, MPI_INFO_NULL, &receive);
  // CHECK-DAG: error[buffer-overflow]: MPI_Precv_init writes 8 x MPI_INT
  MPI_Request_free(&r);
  MPI_Request_free(&receive);
  // CHECK-DAG: error[buffer-type]: MPI_Allreduce_init reads `float` as MPI_INT
  MPI_Allreduce_init(f, m, 6, MPI_INT, MPI_MAX, self, MPI_INFO_NULL, &r);
  MPI_Request_free(&r);
  MPI_Finalize();
  return 0;
}
