! A pointer's type matches beside that of the array that it points into.
! flags: -fcray-pointer
program pointers_into_pool
  use iso_c_binding
  use mpi
  real(8), save, target :: pool(100)
  integer, pointer :: modern(:)
  integer :: cray(10)
  pointer(address, cray)
  call MPI_Init(ierr)
  address = loc(pool(11))
  call MPI_Bcast(cray, 10, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)
  call c_f_pointer(c_loc(pool(21)), modern, [10])
  call MPI_Bcast(modern, 10, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)
  call MPI_Bcast(modern, 10, MPI_REAL, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
  call MPI_Finalize(ierr)
end program
