! Temporaries get the blocks of arrays that were deallocated, whose descriptors the optimiser does not clear.
! built: plain
! untracked: allowed
subroutine step(u, total, n)
  use mpi
  implicit none
  integer :: n, ierr, i
  real(8) :: u(n), total(n)
  integer, allocatable :: order(:)
  order = [(i, i = 1, 2*n)]
  order = cshift(order, 1)
  u(1) = order(n)
  deallocate(order)
  call MPI_Allreduce(u**2, total, n, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, ierr)
  call MPI_Allreduce(sqrt(u), total, n, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, ierr)
end

program temporaries
  use mpi
  real(8) :: u(100) = 1, total(100)
  call MPI_Init(ierr)
  call step(u, total, 100 - command_argument_count())
  call MPI_Finalize(ierr)
end
