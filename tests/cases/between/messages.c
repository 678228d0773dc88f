// Messages against their receives. Errors return, so that one run can make many.
#include <mpi.h>
#include <stddef.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static struct pair { int id; float value; } pairs[4];
static int ints[8];
static unsigned counts[8];
static float floats[8];
static double doubles[8];

static void send(MPI_Comm reversed, MPI_Datatype pair) {
  MPI_Send(ints, 4, MPI_INT, 1, 0, WORLD);
  // CHECK-DAG: error[message-type]: MPI_Recv receives MPI_INT as MPI_FLOAT (ranks 0-1)
  // CHECK-DAG: note: rank 0 sends 4 x MPI_INT with MPI_Send at {{.*}}messages.c:[[@LINE-2]]
  for (int i = 0; i < 3; i++) MPI_Send(ints, 4, MPI_INT, 1, 0, WORLD);
  for (int i = 0; i < 2; i++) MPI_Send(pairs, 2, pair, 1, 1, WORLD);
  for (int i = 0; i < 3000; i++) MPI_Send(ints, 1, MPI_INT, 1, 2, WORLD);
  MPI_Send(ints, 1, MPI_INT, 1, 3, WORLD);
  MPI_Send(floats, 1, MPI_FLOAT, 1, 3, WORLD);
  MPI_Send(doubles, 1, MPI_DOUBLE, 1, 3, WORLD);
  MPI_Request request;
  MPI_Send_init(doubles, 1, MPI_DOUBLE, 0, 4, reversed, &request);
  for (int i = 0; i < 2; i++) MPI_Start(&request), MPI_Wait(&request, IGNORE);
  MPI_Request_free(&request);
  MPI_Send(ints, 8, MPI_INT, 1, 5, WORLD);
  MPI_Send(ints, 1, MPI_INT, 1, 6, WORLD); // expect: message-unreceived
}

static void receive(MPI_Comm reversed) {
  MPI_Recv(floats, 4, MPI_FLOAT, 0, 0, WORLD, IGNORE);    // expect: message-type
  MPI_Recv(counts, 4, MPI_UNSIGNED, 0, 0, WORLD, IGNORE); // warn: message-type
  MPI_Recv(ints, 16, MPI_BYTE, 0, 0, WORLD, IGNORE);      // warn: message-type
  MPI_Recv(ints, 8, MPI_INT, 0, 0, WORLD, IGNORE);
  MPI_Recv(ints, 4, MPI_INT, 0, 1, WORLD, IGNORE); // expect: message-type
  // CHECK-DAG: note: at byte 4 of the data, MPI_INT meets MPI_FLOAT
  MPI_Recv(ints, sizeof ints, MPI_PACKED, 0, 1, WORLD, IGNORE);

  for (int i = 0; i < 2990; i++) MPI_Recv(ints, 1, MPI_INT, 0, 2, WORLD, IGNORE);
  for (int i = 0; i < 10; i++) MPI_Recv(floats, 1, MPI_FLOAT, 0, 2, WORLD, IGNORE); // expect: message-type
  // CHECK-DAG: MPI_Recv receives MPI_INT as MPI_FLOAT (ranks 0-1, 10 times)

  // The order of posting decides, not that of waiting.
  MPI_Request r[3];
  MPI_Irecv(ints, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, r);
  MPI_Irecv(floats, 1, MPI_FLOAT, 0, 3, WORLD, r + 1);
  MPI_Irecv(ints + 2, 2, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, r + 2); // expect: message-type
  for (int i = 2; i >= 0; i--) MPI_Wait(r + i, IGNORE);

  MPI_Message message;
  MPI_Mprobe(MPI_ANY_SOURCE, 4, reversed, &message, IGNORE);
  MPI_Mrecv(floats, 2, MPI_FLOAT, &message, IGNORE);     // expect: message-type
  MPI_Recv_init(ints, 2, MPI_INT, 1, 4, reversed, r);    // expect: message-type
  MPI_Start(r), MPI_Wait(r, IGNORE), MPI_Request_free(r);
  MPI_Recv(ints, 7, MPI_INT, 0, 5, WORLD, IGNORE); // expect: message-truncated
  // CHECK-DAG: MPI_Recv has room for 7 x MPI_INT, but the message is 8 x MPI_INT
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  int rank;
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm reversed;
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  MPI_Datatype pair;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct pair, value)},
                         (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &pair);
  MPI_Type_commit(&pair);
  rank == 0 ? send(reversed, pair) : receive(reversed);
  MPI_Type_free(&pair);
  MPI_Comm_free(&reversed);
  MPI_Finalize();
  return 0;
}
