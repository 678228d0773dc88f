// One thread learns that a put is complete. Another may load only once it has waited for the first.
// flags: --typeart-races -fopenmp
#include <mpi.h>
#include <mutex>
#include <omp.h>
#include <thread>

static thread_local volatile int sink;

int main(int argc, char **argv) {
  int rank, level, *cells, ones[3] = {1, 1, 1};
  MPI_Win window;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(sizeof ones, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
  auto exchange = [&](int cell) {
    MPI_Win_fence(0, window);
    MPI_Put(ones, 1, MPI_INT, 1 - rank, cell, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
  };

#pragma omp parallel num_threads(2)
  {
#pragma omp master
    exchange(0);
    sink = cells[0]; // expect: rma-race
#pragma omp barrier
    sink = cells[0];
  }

  std::thread early([&] { sink = cells[1]; }); // expect: rma-race
  exchange(1);
  early.join();

  std::mutex mutex;
  mutex.lock();
  std::thread late([&] {
    std::lock_guard<std::mutex> guard(mutex);
    sink = cells[2];
  });
  exchange(2);
  mutex.unlock();
  late.join();
  MPI_Win_free(&window);
  return MPI_Finalize();
}
