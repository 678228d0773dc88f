// A member is forgotten in a struct on the stack, a sum is never zeroed, and an array grows.
// flags: --typeart-uninitialised -w
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>

struct particle {
  int id;
  double mass;
};

int main(int argc, char **argv) {
  MPI_Datatype type, parts[] = {MPI_INT, MPI_DOUBLE};
  MPI_Init(&argc, &argv);
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct particle, mass)}, parts, &type);
  MPI_Type_commit(&type);
  for (int step = 0; step < 2; step++) {
    struct particle mine, all[2];
    mine.id = step;
    if (step == 0) {
      mine.mass = 1;
      MPI_Allgather(&mine, 1, type, all, 1, type, MPI_COMM_WORLD);
    } else
      MPI_Allgather(&mine, 1, type, all, 1, type, MPI_COMM_WORLD); // expect: buffer-uninitialised
  }
  double sum;
  for (int i = 0; i < argc; i++) sum += i;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // expect: buffer-uninitialised
  double *list = realloc(calloc(2, sizeof *list), 3 * sizeof *list);
  MPI_Bcast(list, 2, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Bcast(list, 3, MPI_DOUBLE, 0, MPI_COMM_WORLD); // expect: buffer-uninitialised
  MPI_Type_free(&type);
  return MPI_Finalize();
}
