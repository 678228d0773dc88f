! A message, a collective and a deadlock in Fortran.
program disagree
  use mpi_f08
  implicit none
  integer :: rank, counts(2), total
  real :: values(2)
  type(MPI_Errhandler) :: handler
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_get_errhandler(MPI_COMM_WORLD, handler)
  if (handler /= MPI_ERRORS_ARE_FATAL) error stop
  counts = 0
  if (rank == 0) then
    call MPI_Send(counts, 2, MPI_INTEGER, 1, 0, MPI_COMM_WORLD)
  else
    call MPI_Recv(values, 2, MPI_REAL, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! expect: message-type
  end if
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, merge(MPI_SUM, MPI_MAX, rank == 0), MPI_COMM_WORLD) ! expect: collective-mismatch
  call MPI_Ssend(counts, 2, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD) ! expect: deadlock
  call MPI_Finalize()
end program
