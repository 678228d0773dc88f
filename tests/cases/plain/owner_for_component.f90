! A derived type is passed in place of its allocatable component.
! built: plain
program owner_for_component
  use mpi
  implicit none
  type grid
    real, allocatable :: a(:)
    real :: spacing(3)
  end type
  type(grid), save :: g
  integer :: ierr
  call MPI_Init(ierr)
  allocate(g%a(4))
  call MPI_Bcast(g%a, 4, MPI_REAL, 0, MPI_COMM_SELF, ierr)
  call MPI_Bcast(g%spacing, 3, MPI_REAL, 0, MPI_COMM_SELF, ierr)
  call MPI_Bcast(g, 4, MPI_REAL, 0, MPI_COMM_SELF, ierr) ! expect: buffer-type
  call MPI_Finalize(ierr)
end
