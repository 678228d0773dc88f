! The optimiser drops a local allocatable's descriptor, and merges the two calls of `either`.
! built: plain
subroutine either(is_real)
  use mpi
  logical :: is_real
  real, allocatable :: reals(:)
  integer, allocatable :: integers(:)
  allocate(reals(8), integers(8))
  if (is_real) then
    call MPI_Bcast(reals, 8, MPI_REAL, 0, MPI_COMM_WORLD, ierr)
  else
    call MPI_Bcast(integers, 8, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)
  end if
end subroutine

program lost_pointers
  use mpi
  real, allocatable :: field(:)
  call MPI_Init(ierr)
  call either(command_argument_count() == 0)
  call either(command_argument_count() /= 0)
  allocate(field(8 + command_argument_count()), source=0.0)
  call MPI_Bcast(real(field, 8), 8, MPI_DOUBLE_PRECISION, 0, MPI_COMM_SELF, ierr)
  call MPI_Bcast(field(3), 2, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
  call MPI_Finalize(ierr)
end program
