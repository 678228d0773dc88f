! Copies of derived types at any depth, and dynamic types, keep their memory known.
module shapes
  type :: layer
    real(8), allocatable :: v(:)
  end type
  type :: column
    integer :: id
    type(layer) :: fixed(2)
    type(layer), allocatable :: grown(:)
  end type
  type :: base
    integer :: id
  end type
  type, extends(base) :: weighted
    real(4) :: weights(3)
  end type
  type :: link
    integer :: id
    type(link), allocatable :: next
  end type
end module

program deep_copies
  use mpi
  use shapes
  implicit none
  type(column) :: one, row(3)
  class(base), allocatable :: original, copy
  class(*), allocatable :: anything(:)
  type(link), allocatable :: head, new, twin
  integer :: i, ierr
  call MPI_Init(ierr)
  allocate(one%fixed(2)%v(4), one%grown(2))
  allocate(one%grown(2)%v(3))
  row(::2) = one
  call MPI_Bcast(row(3)%fixed(2)%v, 4, MPI_REAL8, 0, MPI_COMM_WORLD, ierr)
  call MPI_Bcast(row(3)%fixed(2)%v, 4, MPI_INTEGER8, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
  ! CHECK: `row%fixed%v`
  call MPI_Bcast(row(1)%grown(2)%v, 3, MPI_INTEGER8, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
  ! CHECK: `row%grown%v`

  allocate(weighted :: original)
  allocate(copy, source=original)
  select type (copy)
  type is (weighted)
    call MPI_Bcast(copy%weights, 3, MPI_REAL, 0, MPI_COMM_WORLD, ierr)
    call MPI_Bcast(copy%weights, 3, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
  end select
  allocate(anything, source=[1.0, 2.0])
  select type (anything)
  type is (real)
    call MPI_Bcast(anything, 2, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
  end select

  do i = 1, 50
    allocate(new)
    call move_alloc(head, new%next)
    call move_alloc(new, head)
  end do
  twin = head
  call MPI_Bcast(twin%next%next%id, 1, MPI_REAL, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
  call MPI_Finalize(ierr)
end program
