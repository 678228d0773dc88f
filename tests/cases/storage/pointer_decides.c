// The pointer that a buffer is passed from decides its type, through any number of wrappers.
// plain: parts/layer.c
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>

double *lib_alloc_real(size_t count);
void *lib_work_array(void), lib_share_work_array(void);

static void *workspace(void) {
  static void *block;
  return block ? block : (block = calloc(1, 256));
}

__attribute__((noinline)) static void share(void *buffer, int count, MPI_Datatype type) {
  MPI_Bcast((char *)buffer + 8, count, type, 0, MPI_COMM_SELF);
}

__attribute__((noinline)) static void share_ints(void *buffer) {
  MPI_Bcast(buffer, 2, MPI_INT, 0, MPI_COMM_SELF); // expect: buffer-type
}

struct record {
  double value;
  int id;
};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  double *reals = workspace();
  share(reals, 2, MPI_DOUBLE);
  share(workspace(), 2, MPI_SHORT);
  struct { void *bytes; } context = {reals};
  share(context.bytes, 2, MPI_FLOAT);
  MPI_Bcast(context.bytes, 65, MPI_FLOAT, 0, MPI_COMM_SELF); // expect: buffer-overflow
  int *integers = workspace();
  share(integers, 2, MPI_INT);
  MPI_Bcast(integers, 2, MPI_DOUBLE, 0, MPI_COMM_SELF); // expect: buffer-type

  char *bytes = calloc(1, 64);
  float *floats = (float *)(bytes + 16);
  share_ints(floats);

  // A pointer to the first member says nothing about the others.
  MPI_Datatype both;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct record, id)}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &both);
  MPI_Type_commit(&both);
  double *first_member = lib_alloc_real(4);
  MPI_Bcast(first_member, 2, both, 0, MPI_COMM_SELF);
  MPI_Type_free(&both);

  // A library lends its workspace, and then uses it for something else.
  double *lent = lib_work_array();
  MPI_Bcast(lent, 4, MPI_DOUBLE, 0, MPI_COMM_SELF);
  lib_share_work_array();
  return MPI_Finalize();
}
