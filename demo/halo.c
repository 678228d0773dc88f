// Heat spreads along a ring of cells. Each rank owns a stretch and, before every step, gets a copy of the cell beyond
// each of its ends: the halo. With -DBROKEN the cell's MPI datatype has a fault that MPI itself cannot see.
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 100, STEPS = 20 };

struct cell {
  int material;
  double temperature;
  float conductivity[2]; // To the left and to the right.
};

static MPI_Datatype make_cell_type(void) {
  MPI_Aint offsets[] = {offsetof(struct cell, material), offsetof(struct cell, temperature),
                        offsetof(struct cell, conductivity)};
#ifdef BROKEN
  // Left over from when a cell had one conductivity, a double. The size is still right.
  int lengths[] = {1, 1, 1};
  MPI_Datatype members[] = {MPI_INT, MPI_DOUBLE, MPI_DOUBLE};
#else
  int lengths[] = {1, 1, 2};
  MPI_Datatype members[] = {MPI_INT, MPI_DOUBLE, MPI_FLOAT};
#endif
  MPI_Datatype unpadded, cell_type;
  MPI_Type_create_struct(3, lengths, offsets, members, &unpadded);
  MPI_Type_create_resized(unpadded, 0, sizeof(struct cell), &cell_type);
  MPI_Type_free(&unpadded);
  MPI_Type_commit(&cell_type);
  return cell_type;
}

static void shift(struct cell *edge, int to, struct cell *halo, int from, MPI_Datatype cell_type) {
  MPI_Request request;
  MPI_Irecv(halo, 1, cell_type, from, 0, MPI_COMM_WORLD, &request);
  MPI_Send(edge, 1, cell_type, to, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void spread_heat(struct cell *cells) {
  double change[CELLS + 1];
  for (int i = 1; i <= CELLS; i++) {
    change[i] = cells[i].conductivity[0] * (cells[i - 1].temperature - cells[i].temperature) +
                cells[i].conductivity[1] * (cells[i + 1].temperature - cells[i].temperature);
  }
  for (int i = 1; i <= CELLS; i++) {
    cells[i].temperature += change[i];
  }
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int left = (rank + size - 1) % size, right = (rank + 1) % size;

  // The first and the last are the halo.
  struct cell *cells = (struct cell *)calloc(CELLS + 2, sizeof *cells);
  if (!cells) {
    return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
  for (int i = 1; i <= CELLS; i++) {
    cells[i] = (struct cell){.material = 1, .temperature = rank == 0 && i == 1 ? 1000.0 : 0.0, .conductivity = {0.25f, 0.25f}};
  }

  MPI_Datatype cell_type = make_cell_type();
  for (int step = 0; step < STEPS; step++) {
    shift(&cells[CELLS], right, &cells[0], left, cell_type);
    shift(&cells[1], left, &cells[CELLS + 1], right, cell_type);
    spread_heat(cells);
  }

  double heat = 0, total = 0;
  for (int i = 1; i <= CELLS; i++) {
    heat += cells[i].temperature;
  }
  MPI_Reduce(&heat, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    printf("total heat after %d steps: %.1f\n", STEPS, total);
  }

  MPI_Type_free(&cell_type);
  free(cells);
  MPI_Finalize();
  return 0;
}
