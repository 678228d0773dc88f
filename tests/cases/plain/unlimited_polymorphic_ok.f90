! GCC describes the data of CLASS(*) as pointers.
! built: plain
program unlimited
  use mpi
  class(*), allocatable :: values(:)
  integer :: ierror
  call MPI_Init(ierror)
  allocate(values(8), source=1d0)
  select type (values)
  type is (real(8))
    call MPI_Bcast(values, 8, MPI_REAL8, 0, MPI_COMM_WORLD, ierror)
  end select
  call MPI_Finalize(ierror)
end
