// A tool of one's own, to be preloaded: it intercepts MPI_Send through MPI's profiling interface and asks the runtime
// what the first buffer that rank 0 sends really is.
#include <RuntimeInterface.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>

static void describe(const void *buffer) {
  int type_id;
  size_t count, offset;
  const void *base;
  if (typeart_get_containing_type(buffer, &type_id, &count, &base, &offset) != TYPEART_OK) {
    printf("tool: the buffer is not tracked\n");
    return;
  }
  printf("tool: the buffer has room for %zu of %s\n", count, typeart_get_type_name(type_id));

  typeart_struct_layout layout;
  if (typeart_resolve_type_id(type_id, &layout) == TYPEART_OK) {
    for (size_t i = 0; i < layout.num_members; i++) {
      printf("tool:   at byte %zu, %zu of %s\n", layout.offsets[i], layout.count[i],
             typeart_get_type_name(layout.member_types[i]));
    }
  }
}

int MPI_Send(const void *buffer, int count, MPI_Datatype datatype, int to, int tag, MPI_Comm comm) {
  static bool has_described;
  int rank;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0 && !has_described) {
    has_described = true;
    describe(buffer);
  }
  return PMPI_Send(buffer, count, datatype, to, tag, comm);
}
