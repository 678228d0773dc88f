subroutine other_view()
  use mpi
  implicit none
  real(8) :: scratch(6)
  integer :: e
  common /work/ scratch
  call MPI_Bcast(scratch, 6, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, e)
end subroutine
