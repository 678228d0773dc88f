! An element of an assumed-shape or pointer array starts a buffer, and so may a polymorphic scalar.
module classic
  use mpi
contains
  subroutine share_column(field, anything)
    real(8) :: field(:, :)
    class(*) :: anything
    call MPI_Bcast(field(1, 2), 4, MPI_REAL8, 0, MPI_COMM_WORLD, ierr)
    call MPI_Bcast(field(2, :), 4, MPI_REAL8, 0, MPI_COMM_WORLD, ierr)
    call MPI_Bcast(anything, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)
    call MPI_Bcast(field(1, 3), 4, MPI_INTEGER8, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
  end subroutine
end module

program elements_as_buffers
  use classic, only: share_column
  use iso_c_binding
  use mpi_f08
  real(8), pointer :: field(:, :)
  integer :: rank, number
  type(c_ptr) :: address
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  allocate(field(4, 4))
  field = rank + 1
  number = rank + 1
  call share_column(field, number)
  call MPI_Bcast(field(4, 4), 1, MPI_REAL8, 0, MPI_COMM_WORLD)
  if (any(field(:, 2) /= 1) .or. any(field(2, :) /= 1) .or. field(4, 4) /= 1 .or. number /= 1) error stop
  if (field(1, 1) /= rank + 1) error stop
  address = c_loc(field)
  call MPI_Sendrecv_replace(address, 8, MPI_BYTE, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
  if (.not. c_associated(address, c_loc(field))) error stop
  call MPI_Finalize()
end program
