! GCC gives no addresses for the COMMON block of a main program that it inlines.
! built: plain
! flags: -fallow-argument-mismatch -w
program common_views
  include 'mpif.h'
  common /scratch/ indices(1000)
  call MPI_Init(ierr)
  call MPI_Bcast(indices, 300, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)
  call MPI_Bcast(indices, 300, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
  call share_reals
  call MPI_Finalize(ierr)
end program

subroutine share_reals
  include 'mpif.h'
  common /scratch/ values(1000)
  call MPI_Bcast(values, 300, MPI_REAL, 0, MPI_COMM_WORLD, ierr)
end subroutine
