// Each thread has its own element. Its flush may find that another thread's has completed its access.
// flags: --typeart-races -fopenmp
#include <mpi.h>
#include <omp.h>

int main(int argc, char **argv) {
  int level, rank, *counters;
  MPI_Win window;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(3 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &counters, &window);
  MPI_Win_lock_all(0, window);
#pragma omp parallel num_threads(3)
  for (int round = 0; round < 100; round++) {
    int value, own = omp_get_thread_num();
    MPI_Put(&round, 1, MPI_INT, 1 - rank, own, 1, MPI_INT, window);
    MPI_Win_flush(1 - rank, window);
    MPI_Get(&value, 1, MPI_INT, 1 - rank, own, 1, MPI_INT, window);
    MPI_Win_flush(1 - rank, window);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
