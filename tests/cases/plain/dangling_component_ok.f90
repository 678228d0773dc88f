! The copy of a section gets the block that another component still points to.
! built: plain
! untracked: allowed
program p
  use mpi
  implicit none
  type state
    real(8), allocatable :: work(:)
    real(8), pointer :: cur(:) => null()
    integer, allocatable :: flags(:,:)
  end type
  type(state), target :: s
  integer :: ie
  call MPI_Init(ie)
  allocate(s%flags(3,100)); s%flags = 0
  allocate(s%work(50))
  s%cur => s%work
  s%cur = 1
  print *, sum(s%cur)
  deallocate(s%work)
  call MPI_Bcast(s%flags(1,:), 100, MPI_INTEGER, 0, MPI_COMM_WORLD, ie)
  call MPI_Finalize(ie)
end
