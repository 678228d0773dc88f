// Every combiner, once where it just fits and once where it just does not.
#include <mpi.h>
#include <stdlib.h>

static MPI_Datatype type;

// The message goes nowhere, so the buffer is checked and never touched.
#define SEND(buffer, count) (MPI_Type_commit(&type), MPI_Bcast(buffer, count, type, 0, MPI_COMM_SELF))

static int *room(int n) { return calloc(n, sizeof(int)); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int lengths[] = {1, 2}, at[] = {5, 0};
  MPI_Aint bytes[] = {0, 12};

  // Each new datatype is likely to get the handle of the one just freed.
  MPI_Type_indexed(2, lengths, at, MPI_INT, &type);
  SEND(room(6), 1);
  SEND(room(5), 1); // expect: buffer-overflow
  MPI_Type_free(&type);
  MPI_Type_create_indexed_block(2, 2, at, MPI_INT, &type);
  SEND(room(7), 1);
  SEND(room(6), 1); // expect: buffer-overflow
  MPI_Type_free(&type);
  MPI_Type_create_hindexed(2, lengths, bytes, MPI_INT, &type);
  SEND(room(10), 2);
  SEND(room(9), 2); // expect: buffer-overflow
  MPI_Type_free(&type);
  MPI_Type_create_hindexed_block(2, 1, bytes, MPI_INT, &type);
  SEND(room(4), 1);
  SEND(room(3), 1); // expect: buffer-overflow
  MPI_Type_free(&type);
  MPI_Type_create_hvector(3, 1, 6, MPI_INT, &type);
  SEND(room(8), 1); // expect: buffer-type
  MPI_Type_free(&type);
  MPI_Type_vector(3, 1, -2, MPI_INT, &type);
  SEND(room(5) + 4, 1);
  SEND(room(5) + 3, 1); // expect: buffer-overflow
  MPI_Type_free(&type);
  MPI_Type_create_subarray(2, (int[]){3, 4}, (int[]){2, 2}, (int[]){0, 1}, MPI_ORDER_C, MPI_INT, &type);
  SEND(room(7), 1);
  SEND(room(6), 1); // expect: buffer-overflow
  MPI_Type_free(&type);
  MPI_Type_create_subarray(2, (int[]){3, 4}, (int[]){2, 2}, (int[]){0, 1}, MPI_ORDER_FORTRAN, MPI_INT, &type);
  SEND(room(8), 1);
  SEND(room(7), 1); // expect: buffer-overflow
  MPI_Type_free(&type);
  int kinds[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}, blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, 2};
  MPI_Type_create_darray(4, 1, 2, (int[]){4, 7}, kinds, blocks, (int[]){2, 2}, MPI_ORDER_C, MPI_INT, &type);
  SEND(room(14), 1);
  SEND(room(13), 1); // expect: buffer-overflow
  MPI_Type_free(&type);

  MPI_Bcast(room(4) - 1, 4, MPI_INT, 0, MPI_COMM_SELF); // expect: buffer-overflow

  MPI_Datatype real, inner;
  MPI_Type_create_f90_real(15, MPI_UNDEFINED, &real);
  MPI_Type_dup(real, &type);
  for (int depth = 0; depth < 300; depth++) {
    inner = type;
    MPI_Type_contiguous(1, inner, &type);
    MPI_Type_free(&inner);
  }
  static double reals[2];
  SEND(reals, 2);
  SEND(room(4), 2); // expect: buffer-type
  MPI_Type_free(&type);

  // Two variables in one message, counted from the first.
  int steps = 0;
  double *limit = calloc(1, sizeof(double));
  MPI_Get_address(&steps, bytes);
  MPI_Get_address(limit, bytes + 1);
  bytes[1] -= bytes[0];
  bytes[0] = 0;
  MPI_Type_create_struct(2, (int[]){1, 1}, bytes, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type);
  SEND(&steps, 1);
  MPI_Type_free(&type);
  MPI_Finalize();
  return 0;
}
