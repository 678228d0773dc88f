// flags: -fopenmp
#include <mpi.h>
#include <omp.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  double *plain = omp_alloc(8 * sizeof(double), omp_default_mem_alloc);
  int *zeroed = omp_aligned_calloc(64, 8, sizeof(int), omp_default_mem_alloc);
  MPI_Bcast(plain, 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast(plain, 8, MPI_LONG, 0, MPI_COMM_WORLD); // expect: buffer-type
  MPI_Bcast(zeroed, 9, MPI_INT, 0, MPI_COMM_WORLD); // expect: buffer-overflow
  omp_free(zeroed, omp_default_mem_alloc);
  omp_free(plain, omp_default_mem_alloc);
  MPI_Finalize();
  return 0;
}
