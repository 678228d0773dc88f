// One call sees blocks of changing types from one allocator, and a datatype that spans two variables.
// built: plain
// untracked: allowed
#include <mpi.h>
#include <stdlib.h>

static struct {
  int *ints;
  float *floats;
} held;

__attribute__((noipa)) static void *obtain(void) { return calloc(4, 4); }

int main(void) {
  MPI_Init(0, 0);
  for (volatile int round = 0; round < 4; round++) {
    held.ints = round % 2 ? obtain() : 0;
    held.floats = round % 2 ? 0 : obtain();
    MPI_Bcast(round % 2 ? (void *)held.ints : held.floats, 4, round % 2 ? MPI_INT : MPI_FLOAT, 0, MPI_COMM_WORLD);
    free(held.ints);
    free(held.floats);
  }

  int id = 0;
  double mass = 0;
  MPI_Aint at[2];
  MPI_Datatype both;
  MPI_Get_address(&id, &at[0]);
  MPI_Get_address(&mass, &at[1]);
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, at[1] - at[0]}, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &both);
  MPI_Type_commit(&both);
  MPI_Bcast(&id, 1, both, 0, MPI_COMM_WORLD);
  MPI_Type_free(&both);
  return MPI_Finalize();
}
