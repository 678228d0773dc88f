! MPICH's mpi_f08 supports subarrays, so a strided section may be given to a non-blocking call.
! only: mpich mpich5 mvapich intel
! prints: sum 8
! untracked: allowed
program p
  use mpi_f08
  implicit none
  real(8), asynchronous :: u(4, 4)
  type(MPI_Request) :: req(2)
  integer :: rank
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  u = 0
  u(2, :) = 2
  call MPI_Irecv(u(1, :), 4, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, req(1))
  call MPI_Isend(u(2, :), 4, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, req(2))
  call MPI_Waitall(2, req, MPI_STATUSES_IGNORE)
  if (rank == 0) print '(a,i0,a,l1)', 'sum ', nint(sum(u(1, :))), ' subarrays ', MPI_SUBARRAYS_SUPPORTED
  call MPI_Finalize()
end program
