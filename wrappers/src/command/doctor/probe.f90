program probe
  use mpi
  real :: values(4) = 0
  integer :: status
  call MPI_Init(status)
  call MPI_Bcast(values, 4, MPI_REAL, 0, MPI_COMM_WORLD, status)
  call MPI_Bcast(values, 4, MPI_INTEGER, 0, MPI_COMM_WORLD, status) ! the fault
  call MPI_Finalize(status)
end program
