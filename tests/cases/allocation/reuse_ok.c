// Legal ways to use heap memory under a second type.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define SEND(buffer, count, type) MPI_Bcast(buffer, count, type, 0, MPI_COMM_WORLD)

struct node {
  struct node *next;
};
static struct node *free_list;

static void *take(void) {
  struct node *node = free_list;
  if (!node) return calloc(1, 64);
  free_list = node->next;
  return node;
}

static void give_back(void *block) {
  struct node *node = block;
  node->next = free_list;
  free_list = node;
}

static void pool(void) {
  double *first = take();
  SEND(first, 8, MPI_DOUBLE);
  give_back(first);
  int *second = take();
  SEND(second, 16, MPI_INT);
}

static void punned_pointers(void) {
  union {
    double *reals;
    int *integers;
  } either = {calloc(8, sizeof(double))};
  SEND(either.integers, 16, MPI_INT);

  double *reals = calloc(8, sizeof(double));
  float *copied;
  memcpy(&copied, &reals, sizeof copied);
  SEND(copied, 16, MPI_FLOAT);
}

static void packed(int count) {
  int source[16] = {0};
  double *by_copy = calloc(8, sizeof(double)), *by_loop = calloc(8, sizeof(double));
  memcpy(by_copy, source, sizeof source);
  SEND(by_copy, 16, MPI_INT);
  for (int i = 0; i < count; i++) ((int *)by_loop)[i] = i;
  SEND(by_loop, count, MPI_INT);
}

static void extended_structs(void) {
  struct shape {
    int kind;
  };
  struct circle {
    struct shape shape;
    double radius;
  };
  struct shape *shape = calloc(1, sizeof(struct circle));
  SEND(&((struct circle *)shape)->radius, 1, MPI_DOUBLE);

  struct message {
    long length;
    float data[1];
  } *message = calloc(1, sizeof *message + 9 * sizeof(float));
  SEND(message->data, 10, MPI_FLOAT);

  struct shape *with_payload = calloc(1, sizeof *with_payload + 5 * sizeof(short));
  SEND(with_payload + 1, 5, MPI_SHORT);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  pool();
  punned_pointers();
  packed(15 + argc);
  extended_structs();
  MPI_Finalize();
  return 0;
}
