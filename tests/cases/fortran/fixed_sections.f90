! A count may run on through an array from an element, but not from a section.
subroutine adjustable(a, n)
  use mpi
  integer :: n
  real :: a(n, n)
  call MPI_Bcast(a(:, 2), n, MPI_REAL, 0, MPI_COMM_WORLD, ierr)
  call MPI_Bcast(a(:, 2), n + 1, MPI_REAL, 0, MPI_COMM_WORLD, ierr) ! warn: buffer-overflow
end subroutine

program fixed_sections
  use mpi
  real :: u(4, 4)
  call MPI_Init(ierr)
  u = 0
  call MPI_Bcast(u(1, 1), 6, MPI_REAL, 0, MPI_COMM_WORLD, ierr)
  call MPI_Bcast(u(:, 1), 4, MPI_REAL, 0, MPI_COMM_WORLD, ierr)
  call MPI_Bcast(u(:, 1), 5, MPI_REAL, 0, MPI_COMM_WORLD, ierr) ! warn: buffer-overflow
  call MPI_Bcast(u(:, 2:3), 8, MPI_REAL, 0, MPI_COMM_WORLD, ierr)
  call MPI_Bcast(u(2:3, max(ierr, 1)), 3, MPI_REAL, 0, MPI_COMM_WORLD, ierr) ! warn: buffer-overflow
  call MPI_Bcast(u, 16, MPI_REAL, 0, MPI_COMM_WORLD, ierr)
  call adjustable(u, 4)
  call MPI_Finalize(ierr)
end program
