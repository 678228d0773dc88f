// Every allocator of the C library gives a block with a type and an end.
#define _GNU_SOURCE
#include <alloca.h>
#include <malloc.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SEND(buffer, count, type) MPI_Bcast(buffer, count, type, 0, MPI_COMM_WORLD)

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int *counted = calloc(1, 10 * sizeof(int));
  SEND(counted, 10, MPI_INT);
  SEND(counted, 10, MPI_FLOAT); // expect: buffer-type
  volatile size_t too_much = SIZE_MAX / 2;
  if (realloc(counted, too_much)) return 1;
  SEND(counted, 2, MPI_FLOAT); // expect: buffer-type
  counted = reallocarray(counted, 20, sizeof(int));
  SEND(counted, 20, MPI_INT);
  SEND(counted, 21, MPI_INT); // expect: buffer-overflow

  double *aligned = aligned_alloc(64, 64), *old_style = memalign(64, 64), *paged = valloc(64);
  SEND(aligned, 8, MPI_LONG);   // expect: buffer-type
  SEND(old_style, 8, MPI_LONG); // expect: buffer-type
  SEND(paged, 8, MPI_LONG);     // expect: buffer-type

  char *copy = strdup("halo"), *printed;
  if (asprintf(&printed, "%d", 42) < 0) return 1;
  SEND(copy, 5, MPI_CHAR);
  SEND(copy, 6, MPI_CHAR);    // expect: buffer-overflow
  SEND(printed, 4, MPI_CHAR); // expect: buffer-overflow

  float *scratch = alloca((argc + 3) * sizeof(float));
  SEND(scratch, 4, MPI_FLOAT);
  SEND(scratch, 4, MPI_INT); // expect: buffer-type

  long *mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  SEND(mapped, 512, MPI_DOUBLE); // expect: buffer-type
  mapped = mremap(mapped, 4096, 8192, MREMAP_MAYMOVE);
  SEND(mapped, 1024, MPI_LONG);
  SEND(mapped, 1024, MPI_DOUBLE); // expect: buffer-type
  munmap(mapped, 8192);
  MPI_Finalize();
  return 0;
}
