! The wildcard could take the message that the second receive names.
! ranks: 3
program race
  use mpi
  implicit none
  integer :: rank, ierr, value, status(MPI_STATUS_SIZE)
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  value = rank
  if (rank == 0) then
    call MPI_Recv(value, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, status, ierr) ! expect: message-race
    call MPI_Recv(value, 1, MPI_INTEGER, 2, 0, MPI_COMM_WORLD, status, ierr)
  else
    if (rank == 2) call sleep(2)
    call MPI_Send(value, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, ierr)
  end if
  call MPI_Finalize(ierr)
end program
