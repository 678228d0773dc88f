// What stands between mpi_f08's interfaces and the MPI library. forwarders.rs appends one function for each procedure.
#include <mpi.h>

// In mpi.f90: Fortran's special arguments are variables, known by their addresses.
void typeart_mpi_sentinels_(void **bottom, void **in_place, void **status_ignore);

static _Thread_local int ignored;

// Inlined, its locals would keep the caller from ending in a jump.
__attribute__((noinline, unused)) static void *for_c(void *address) {
  void *bottom, *in_place, *status_ignore;
  typeart_mpi_sentinels_(&bottom, &in_place, &status_ignore);
  if (address == bottom)
    return MPI_BOTTOM;
  if (address == in_place)
    return MPI_IN_PLACE;
  return address == status_ignore ? MPI_STATUS_IGNORE : address;
}

