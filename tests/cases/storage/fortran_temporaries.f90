! What dies under a request is named for what it is.
! ranks: 1
! somewhere: buffer-lifetime
! allow: buffer-modified buffer-overlap
! CHECK-DAG: the compiler's copy of an array section, `real(8), dimension(4)`, ended with its statement
! CHECK-DAG: a temporary, `real(8), dimension(3)`, ended with its statement
program temporaries
  implicit none
  include 'mpif.h'
  real(8) :: grid(4, 4) = 1, got(4)
  integer :: request, error
  call MPI_Init(error)
  call MPI_Isend(grid(1, :), 4, MPI_REAL8, 0, 0, MPI_COMM_WORLD, request, error)
  call MPI_Recv(got, 4, MPI_REAL8, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Isend(2 * got(1:3), 3, MPI_REAL8, 0, 0, MPI_COMM_WORLD, request, error)
  call MPI_Recv(got, 4, MPI_REAL8, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Finalize(error)
end program
