// Private, first-private and thread-private variables, in regions and in tasks.
// flags: -fopenmp
#include <mpi.h>
#include <omp.h>

#define SHARE(buffer, count, type) MPI_Bcast(buffer, count, type, 0, MPI_COMM_WORLD)

static int mine[4];
#pragma omp threadprivate(mine)

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  float fresh[2], copied[2] = {};
  double shared[2] = {};
  long carried[3] = {};
#pragma omp parallel num_threads(2) private(fresh) firstprivate(copied)
  if (omp_get_thread_num() == 1) {
    SHARE(mine, 4, MPI_FLOAT); // expect: buffer-type
    SHARE(fresh, 2, MPI_INT); // expect: buffer-type
    SHARE(copied, 2, MPI_INT); // expect: buffer-type
#pragma omp task shared(shared) firstprivate(carried)
    {
      short own[2] = {};
      SHARE(own, 1, MPI_FLOAT); // expect: buffer-type
      SHARE(shared, 2, MPI_LONG); // expect: buffer-type
      SHARE(carried, 3, MPI_LONG);
      SHARE(carried, 3, MPI_DOUBLE); // expect: buffer-type
    }
#pragma omp taskwait
  }
  MPI_Finalize();
}
