! A dummy array's type matches beside that of the memory, for its own calls alone.
subroutine share(buffer, count, datatype)
  include 'mpif.h'
  integer :: buffer(*), count, datatype
  call MPI_Bcast(buffer(2), count, datatype, 0, MPI_COMM_WORLD, ierr)
end subroutine

subroutine share_as_logical(buffer)
  include 'mpif.h'
  integer :: buffer(4)
  call MPI_Bcast(buffer, 4, MPI_LOGICAL, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
end subroutine

subroutine share_anything(buffer, count, datatype)
  include 'mpif.h'
  double precision :: buffer(*)
  integer :: count, datatype
  call MPI_Bcast(buffer, count, datatype, 0, MPI_COMM_WORLD, ierr)
end subroutine

subroutine share_indices(indices, first)
  include 'mpif.h'
  integer :: indices(*), first
  call share_anything(indices(first), 2, MPI_INTEGER)
end subroutine

program dummy_types
  include 'mpif.h'
  real(4) :: fixed(8)
  real(4), allocatable :: work(:)
  allocate(work(8))
  call MPI_Init(ierr)
  call share(fixed, 4, MPI_INTEGER)
  call share(fixed, 4, MPI_REAL)
  call share(work(3), 4, MPI_INTEGER)
  call share(work, 4, MPI_REAL)
  call share_indices(fixed(3), 2)
  call share_indices(work, 1)
  call share_as_logical(work)
  call MPI_Bcast(work, 4, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
  call MPI_Finalize(ierr)
end program
