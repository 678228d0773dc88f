// Jacobi's iteration on a ring of ranks. The rows at the edges are packed and exchanged while the interior is computed.
// Its argument plants a fault. With MANAGED it runs under an MPI that takes no device memory.
#include <cuda_runtime.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

constexpr int WIDTH = 256, ROWS = 64, STEPS = 20;

__global__ void fill(double *grid, int rank) { grid[(blockIdx.x + 1) * WIDTH + threadIdx.x] = (rank + blockIdx.x + threadIdx.x) % 7; }
__global__ void copy_row(double *to, const double *from) { to[threadIdx.x] = from[threadIdx.x]; }

__global__ void relax(double *next, double *grid, int first_row) {
  int column = threadIdx.x, row = (first_row + blockIdx.x) * WIDTH;
  double sides = grid[row + (column + 1) % WIDTH] + grid[row + (column + WIDTH - 1) % WIDTH];
  next[row + column] = (sides + grid[row - WIDTH + column] + grid[row + WIDTH + column]) / 4;
}

static double *allocate(int rows) {
  double *block;
#ifdef MANAGED
  cudaError_t error = cudaMallocManaged((void **)&block, rows * WIDTH * sizeof(double));
#else
  cudaError_t error = cudaMalloc(&block, rows * WIDTH * sizeof(double));
#endif
  if (error != cudaSuccess)
    MPI_Abort(MPI_COMM_WORLD, 1);
  return block;
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  auto plants = [&](const char *fault) { return argc > 1 && strcmp(argv[1], fault) == 0; };
  int up = (rank + size - 1) % size, down = (rank + 1) % size;
  double *grid = allocate(ROWS + 2), *next = allocate(ROWS + 2), *outgoing = allocate(1), *incoming = allocate(1);
  cudaStream_t edges, interior;
  cudaStreamCreateWithFlags(&edges, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&interior, cudaStreamNonBlocking);
  fill<<<ROWS, WIDTH>>>(grid, rank);
  cudaDeviceSynchronize();

  for (int step = 0; step < STEPS; ++step) {
    // The first row travels from and into the grids themselves, the last through buffers.
    MPI_Request requests[4];
    MPI_Irecv(grid + (ROWS + 1) * WIDTH, WIDTH, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(incoming, WIDTH + plants("count"), MPI_DOUBLE, up, 1, MPI_COMM_WORLD, &requests[1]); // count: buffer-overflow
    copy_row<<<1, WIDTH, 0, edges>>>(outgoing, grid + ROWS * WIDTH);
    relax<<<ROWS - 2, WIDTH, 0, interior>>>(next, grid, 2);
    cudaStreamSynchronize(plants("stream") ? interior : edges);
    MPI_Isend(grid + WIDTH, WIDTH, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(outgoing, WIDTH, MPI_DOUBLE, down, 1, MPI_COMM_WORLD, &requests[3]); // stream: buffer-race
    if (!plants("wait"))
      MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    cudaMemcpyAsync(grid, incoming, WIDTH * sizeof(double), cudaMemcpyDefault, edges); // wait: buffer-race
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    relax<<<1, WIDTH, 0, edges>>>(next, grid, 1);
    relax<<<1, WIDTH, 0, edges>>>(next, grid, ROWS);
    cudaDeviceSynchronize();
    double *old = grid;
    grid = next, next = old;
  }

  double corner, sum;
  cudaMemcpy(&corner, grid + WIDTH, sizeof corner, cudaMemcpyDefault);
  MPI_Reduce(&corner, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0)
    printf("sum %.17g\n", sum);
  return MPI_Finalize();
}
