! Five buffers, a sum that overflows and a wrong datatype, through the binding that a macro selects.
program bindings
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#if defined(F08)
  type(MPI_Request) :: requests(1)
#else
  integer :: requests(1)
#endif
#if defined(INCLUDE)
  include 'mpif.h'
#endif
  integer :: ierr, cells(2), total(2)
  call MPI_Init(ierr)
  cells = 1500000000
  call MPI_Allreduce(cells, total, 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierr)
  call MPI_Allreduce(MPI_IN_PLACE, total, 2, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, ierr)
  call MPI_Ibcast(cells, 2, MPI_REAL, 0, MPI_COMM_WORLD, requests(1), ierr)
  call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, ierr)
  call MPI_Finalize(ierr)
end program
