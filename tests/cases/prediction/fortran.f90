! Both ranks send first with a high tag, and make a grid of too many cells. Errors return, so that the run gets to its end.
! somewhere: deadlock-possible
! CHECK: note[portability]: MPI_Send is given the tag 40000
program got_away
  use mpi
  implicit none
  integer :: rank, ierr, out, in, grid, file
  integer :: dims(2) = [2, 2]
  logical :: periods(2) = .false.
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  out = rank
  call MPI_Send(out, 1, MPI_INTEGER, 1 - rank, 40000, MPI_COMM_WORLD, ierr) 
  call MPI_Recv(in, 1, MPI_INTEGER, 1 - rank, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, ierr)
  call MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, .false., grid, ierr) ! expect: invalid-argument
  call MPI_File_open(MPI_COMM_SELF, "cells", MPI_MODE_CREATE, MPI_INFO_NULL, file, ierr) ! expect: invalid-argument
  call MPI_Finalize(ierr)
end program
