// Messages that the program holds by a pointer to the struct that they begin with.
#include <mpi.h>
#include <stdlib.h>

struct header {
  int kind, length;
};
struct message {
  struct header header;
  double values[3];
};

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Datatype message;
  MPI_Type_create_struct(2, (int[]){2, 3}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &message);
  MPI_Type_commit(&message);
  struct header *one = malloc(sizeof(struct message)), *many = calloc(argc + 2, sizeof(struct message));
  MPI_Bcast(one, 1, message, 0, MPI_COMM_WORLD);
  MPI_Bcast(many, 3, message, 0, MPI_COMM_WORLD);
  MPI_Bcast(many, 1, MPI_DOUBLE, 0, MPI_COMM_SELF); // expect: buffer-type
  MPI_Type_free(&message);
  free(one), free(many);
  return MPI_Finalize();
}
