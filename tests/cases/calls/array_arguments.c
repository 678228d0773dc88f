// Arrays of counts, displacements, requests and statuses are buffers too.
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  static int mine[1], all[2], none[2];
  static long wide[2];
  static unsigned counts[2] = {1, 1};
  int at[] = {0, 1};
  MPI_Allgatherv(mine, 1, MPI_INT, all, (int *)counts, at, MPI_INT, MPI_COMM_WORLD);
  MPI_Allgatherv(mine, 0, MPI_INT, all, (int *)wide, at, MPI_INT, MPI_COMM_WORLD); // expect: buffer-type
  int *one = calloc(1, sizeof(int));
  MPI_Allgatherv(mine, 0, MPI_INT, all, none, one, MPI_INT, MPI_COMM_WORLD); // expect: buffer-overflow

  MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Status *statuses = malloc(2 * sizeof(MPI_Status) - 1);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Waitall(1, requests, statuses);
  MPI_Request *short_of_one = malloc(2 * sizeof(MPI_Request) - 1);
  short_of_one[0] = short_of_one[1] = MPI_REQUEST_NULL;
  MPI_Waitall(2, short_of_one, MPI_STATUSES_IGNORE); // expect: buffer-overflow

  MPI_Datatype type;
  MPI_Type_create_hindexed(1, at + 1, (MPI_Aint *)none, MPI_INT, &type); // expect: buffer-type
  MPI_Type_free(&type);
  MPI_Finalize();
  return 0;
}
