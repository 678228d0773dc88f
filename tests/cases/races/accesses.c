// Each way to touch a pending buffer, and beside it one that does not.
// flags: --typeart-races -w
// allow: buffer-modified
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cell {
  double value;
  int flag : 3;
};

enum { N = 64 };
static double grid[N][N];
static volatile double sink;

static void set(double *at) { *at = 1; } // expect: buffer-race

static void add(void *in, void *inout, int *length, MPI_Datatype *type) { *(double *)inout += *(double *)in; }

int main(int argc, char **argv) {
  int rank, picks[N];
  MPI_Request requests[4];
  MPI_Datatype column;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Type_vector(N, 1, N, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  for (int i = 0; i < N; i++) picks[i] = (i * 7 + argc) % N;

  char text[8] = "halo", copy[8];
  struct cell *cells = calloc(2, sizeof *cells);
  void (*volatile through)(double *) = set;
  MPI_Irecv(&grid[0][5], 1, column, rank, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(text, 8, MPI_CHAR, rank, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Recv_init(cells, sizeof *cells, MPI_BYTE, rank, 2, MPI_COMM_WORLD, &requests[2]);
  cells[0].value = 1;
  MPI_Start(&requests[2]);
  double sum = 0;
  for (int i = N - 1; i >= 0; i--) sum += grid[i][4] + grid[i][6];
  for (int i = 0; i < N; i++)
    if (picks[i] != 5) sum += grid[3][picks[i]];
  for (int i = N - 1; i >= argc; i--) sum += grid[i][5]; // expect: buffer-race
  for (int i = 0; i < N; i++) sum += grid[9][picks[i]];  // expect: buffer-race
  through(&grid[N - 1][5]);
  memset(&grid[1][6], 0, (N - argc) * sizeof(double));
  memcpy(copy, text, 7 + argc); // expect: buffer-race
  void *(*volatile move)(void *, const void *, size_t) = memmove, *(*volatile fill)(void *, int, size_t) = memset;
  move(&grid[0][0], &grid[1][0], 5 * sizeof(double));
  move(copy, text, 8);                  // expect: buffer-race
  fill(&grid[4][5], 0, sizeof(double)); // expect: buffer-race
  printf("%p %s\n", text, copy);
  printf("%d %s\n", rank, text); // expect: buffer-race
  sscanf("1", "%lf", &grid[2][4]);
  sscanf("1", "%lf", &grid[2][5]); // expect: buffer-race
  cells[1] = cells[0];           // expect: buffer-race
  cells[0].flag++;               // expect: buffer-race
  sink = sum + cells[1].value;
  MPI_Send(&grid[0][7], 1, column, rank, 0, MPI_COMM_WORLD);
  MPI_Send(copy, 8, MPI_CHAR, rank, 1, MPI_COMM_WORLD);
  MPI_Send(cells + 1, sizeof *cells, MPI_BYTE, rank, 2, MPI_COMM_WORLD);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  MPI_Request_free(&requests[2]);

  // The operator's accesses are MPI's own.
  MPI_Op op;
  MPI_Op_create(add, 1, &op);
  double part = 1, total;
  MPI_Iallreduce(&part, &total, 1, MPI_DOUBLE, op, MPI_COMM_WORLD, &requests[0]);
  sink = part;
  for (int done = 0; !done;) {
    MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
    if (done) sink = total;
  }
  MPI_Op_free(&op);

#if MPI_VERSION >= 4
  MPI_Psend_init(grid[0], 2, 4, MPI_DOUBLE, 1 - rank, 3, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(grid[1], 2, 4, MPI_DOUBLE, 1 - rank, 3, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
  MPI_Startall(2, requests);
  MPI_Pready(0, requests[0]);
  grid[0][4] = 1;
  through(&grid[0][3]);
  MPI_Pready(1, requests[0]);
  for (int arrived = 0; !arrived;) MPI_Parrived(requests[1], 0, &arrived);
  sink = grid[1][3];
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
#endif
  MPI_Type_free(&column);
  return MPI_Finalize();
}
