// Statuses, probes, cancellation, error handlers and callbacks are what they are without the checker.
// prints: all as expected
#include <assert.h>
#include <mpi.h>
#include <stdio.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, peer, ints[8], errors;
static double doubles[8];

static void probes_see_only_the_programs_messages(void) {
  int found, count;
  MPI_Status status;
  MPI_Request request;
  MPI_Isend(ints, 3, MPI_INT, peer, 7, WORLD, &request);
  MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  assert(status.MPI_SOURCE == peer && status.MPI_TAG == 7 && count == 3);
  MPI_Recv(ints + 4, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, IGNORE);
  assert(status.MPI_TAG == 7 && count == 3 && !found);
  MPI_Wait(&request, IGNORE);
}

static void a_cancelled_receive_takes_no_message(void) {
  int cancelled;
  MPI_Status status;
  MPI_Request r[2];
  MPI_Irecv(ints, 1, MPI_INT, peer, 1, WORLD, r);
  MPI_Irecv(ints + 1, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, r + 1);
  MPI_Cancel(r), MPI_Cancel(r + 1);
  MPI_Wait(r, IGNORE), MPI_Wait(r + 1, &status);
  MPI_Test_cancelled(&status, &cancelled);
  assert(cancelled);
  MPI_Barrier(WORLD);
  MPI_Sendrecv_replace(doubles, 2, MPI_DOUBLE, peer, 1, peer, 1, WORLD, IGNORE);
}

static void wildcards_complete_in_every_way(void) {
  for (int way = 0; way < 4; way++) {
    MPI_Request r[4] = {MPI_REQUEST_NULL};
    MPI_Irecv(ints, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, r + 3);
    MPI_Irecv(doubles, 1, MPI_DOUBLE, peer, MPI_ANY_TAG, WORLD, r + 1);
    MPI_Isend(ints + 1, 1, MPI_INT, peer, way, WORLD, r + 2);
    MPI_Send(doubles + 1, 1, MPI_DOUBLE, peer, 9, WORLD);
    for (int index = 0, done = 0, indices[4]; index != MPI_UNDEFINED;) {
      if (way == 0) MPI_Waitany(4, r, &index, IGNORE);
      if (way == 1) MPI_Waitsome(4, r, &index, indices, MPI_STATUSES_IGNORE);
      if (way == 2) MPI_Testsome(4, r, &index, indices, MPI_STATUSES_IGNORE);
      if (way == 3) MPI_Testall(4, r, &done, MPI_STATUSES_IGNORE), index = done ? MPI_UNDEFINED : 0;
    }
  }
}

// Open MPI does this through MPI_Sendrecv, which must not count a second time.
static void shift(MPI_Comm comm) {
  int own;
  MPI_Comm_rank(comm, &own);
  MPI_Sendrecv_replace(ints, 1, MPI_INT, own ? MPI_PROC_NULL : 1, 0, own ? 0 : MPI_PROC_NULL, 0, comm, IGNORE);
}

static void communicators_keep_their_messages_apart(void) {
  MPI_Comm copy, later, chosen, inter;
  MPI_Group group;
  MPI_Request r[4];
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_idup(WORLD, &later, r), MPI_Wait(r, IGNORE);
  MPI_Comm_group(WORLD, &group), MPI_Comm_create_group(WORLD, group, 0, &chosen), MPI_Group_free(&group);
  MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, peer, 5, &inter);
  MPI_Comm comms[] = {copy, later, chosen, inter};
  MPI_Datatype types[] = {MPI_INT, MPI_FLOAT, MPI_DOUBLE, MPI_SHORT};
  static unsigned char raw[5][8];
  for (int i = 0; i < 4; i++) MPI_Isend(raw[i], 1, types[i], i == 3 ? 0 : peer, 0, comms[i], r + i);
  for (int i = 3; i >= 0; i--) MPI_Recv(raw[4], 1, types[i], MPI_ANY_SOURCE, 0, comms[i], IGNORE);
  MPI_Waitall(4, r, MPI_STATUSES_IGNORE);
  shift(copy);
  for (int i = 0; i < 4; i++) MPI_Comm_free(comms + i);
}

static void count_error(MPI_Comm *comm, int *code, ...) { errors++; }

static void handlers_are_those_that_were_set(void) {
  MPI_Errhandler handler, own;
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_create_errhandler(count_error, &own);
  for (int round = 0; round < 50; round++) {
    MPI_Comm_get_errhandler(copy, &handler);
    assert(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(copy, own);
    MPI_Comm_call_errhandler(copy, MPI_ERR_OTHER);
    MPI_Comm_set_errhandler(copy, handler);
    MPI_Errhandler_free(&handler);
  }
  assert(errors == 50);
  MPI_Errhandler_free(&own), MPI_Comm_free(&copy);
}

static int receive_last(MPI_Comm comm, int key, void *value, void *state) {
  return rank == 0 ? MPI_Recv(ints, 1, MPI_INT, peer, 3, WORLD, IGNORE) : MPI_SUCCESS;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  peer = 1 - rank;
  probes_see_only_the_programs_messages();
  MPI_Barrier(WORLD);
  a_cancelled_receive_takes_no_message();
  wildcards_complete_in_every_way();
  communicators_keep_their_messages_apart();
  handlers_are_those_that_were_set();
  int key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, receive_last, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  if (rank == 1) MPI_Send(ints + 1, 1, MPI_INT, peer, 3, WORLD);
  MPI_Finalize();
  puts("all as expected");
  return 0;
}
// CHECK: typeart: no findings; {{[0-9]+}} buffers checked on 2 ranks, 0 untracked{{$}}
