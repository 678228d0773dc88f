! Every way in which Fortran allocates, with the names that reports give.
! CHECK-DAG: `assigned`
! CHECK-DAG: `mesh%flags`
! CHECK-DAG: `copy%flags`
! CHECK-DAG: type(particle)
module model
  implicit none
  type particle
    integer :: id
    real(8) :: position(3)
  end type
  type, extends(particle) :: ion
    real :: charge
  end type
  type domain
    integer :: rank
    logical, allocatable :: flags(:)
    type(particle), allocatable :: particles(:)
  end type
  real(8), pointer :: window(:, :)
end module

program allocatables
  use mpi
  use model
  use iso_c_binding
  implicit none
  integer :: e, w
  integer, allocatable :: assigned(:), first(:), moved(:)
  real, allocatable :: single
  character(len=:), allocatable :: text
  class(particle), allocatable :: any
  type(domain) :: mesh, copy
  type(c_ptr) :: block
  real, pointer :: pinned(:)
  call MPI_Init(e)
  w = MPI_COMM_WORLD

  assigned = [1, 2, 3]
  assigned = [assigned, 4]
  call MPI_Bcast(assigned, 4, MPI_INTEGER, 0, w, e)
  call MPI_Bcast(assigned, 4, MPI_REAL, 0, w, e) ! expect: buffer-type
  assigned(1:2) = assigned(3:4)
  call MPI_Bcast(assigned, 4, MPI_INTEGER, 0, w, e)

  allocate (first(5), source=0)
  call move_alloc(first, moved)
  call MPI_Bcast(moved, 5, MPI_LOGICAL, 0, w, e) ! expect: buffer-type

  allocate (window(2, 3), single)
  call MPI_Bcast(window, 6, MPI_DOUBLE_PRECISION, 0, w, e)
  call MPI_Bcast(window, 6, MPI_INTEGER8, 0, w, e) ! expect: buffer-type
  call MPI_Bcast(single, 1, MPI_INTEGER, 0, w, e) ! expect: buffer-type
  text = 'abcd'
  call MPI_Bcast(text, 4, MPI_CHARACTER, 0, w, e)

  allocate (mesh%flags(3), mesh%particles(2))
  call MPI_Bcast(mesh%rank, 1, MPI_INTEGER, 0, w, e)
  call MPI_Bcast(mesh%flags, 3, MPI_INTEGER, 0, w, e) ! expect: buffer-type
  call MPI_Bcast(mesh%particles(2)%position, 3, MPI_DOUBLE_PRECISION, 0, w, e)
  call MPI_Bcast(mesh%particles(2)%id, 1, MPI_REAL, 0, w, e) ! expect: buffer-type
  copy = mesh
  call MPI_Bcast(copy%flags, 3, MPI_REAL, 0, w, e) ! expect: buffer-type
  call MPI_Bcast(copy%particles(2)%id, 1, MPI_REAL, 0, w, e) ! expect: buffer-type

  allocate (ion :: any)
  select type (any)
  type is (ion)
    call MPI_Bcast(any%charge, 1, MPI_REAL, 0, w, e)
    call MPI_Bcast(any%charge, 1, MPI_INTEGER, 0, w, e) ! expect: buffer-type
  end select

  call MPI_Alloc_mem(16_MPI_ADDRESS_KIND, MPI_INFO_NULL, block, e)
  call c_f_pointer(block, pinned, [4])
  call MPI_Bcast(pinned, 4, MPI_INTEGER, 0, w, e) ! expect: buffer-type
  call MPI_Free_mem(pinned, e)
  call MPI_Finalize(e)
end program
