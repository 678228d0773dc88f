! A work array reaches MPI through dummies of other types, whose procedures GCC inlines.
! built: plain
! flags: -fallow-argument-mismatch -w
subroutine share(buffer, count, datatype)
  include 'mpif.h'
  integer :: buffer(*), count, datatype
  call MPI_Bcast(buffer(2), count, datatype, 0, MPI_COMM_WORLD, ierr)
end subroutine

subroutine share_flags(flags)
  include 'mpif.h'
  logical :: flags(*)
  external share
  call share(flags, 2, MPI_LOGICAL)
end subroutine

program inlined_dummies
  include 'mpif.h'
  real(4) :: work(8)
  call MPI_Init(ierr)
  call share(work, 4, MPI_INTEGER)
  call share_flags(work(3))
  call MPI_Bcast(work, 4, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
  call MPI_Finalize(ierr)
end program
