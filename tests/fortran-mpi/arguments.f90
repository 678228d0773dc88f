! Each call of mpif.h and `use mpi` is held against the standard's arguments, when compiling and when it runs.
! RUN: typeart-mpifort %opt -fallow-argument-mismatch %s -o program 2>&1 | FileCheck %s --check-prefix=COMPILE
! RUN: typeart-mpifort -w -c %s 2>&1 | count 0
! RUN: not typeart run -- %mpirun -np 1 ./program 2> messages
! RUN: jq -r '.findings | sort_by(.location.line)[] | "\(.severity) \(.check) \(.location.line)"' \
! RUN:   typeart-report/report.json | FileCheck %s --check-prefix=FOUND --implicit-check-not={{.}} --match-full-lines
! COMPILE-NOT: warning
subroutine correct(handles, n)
  include 'mpif.h'
  type :: exchange
    integer :: request, status(MPI_STATUS_SIZE)
    integer(MPI_ADDRESS_KIND) :: bounds(2)
  end type
  type(exchange) :: one, many(2)
  integer :: handles(*), n, statuses(MPI_STATUS_SIZE, 2), overlaid, longer(MPI_STATUS_SIZE), kept(MPI_STATUS_SIZE)
  integer, allocatable :: grown(:, :)
  integer(MPI_ADDRESS_KIND) :: extent
  character(MPI_MAX_OBJECT_NAME) :: name
  equivalence (overlaid, longer(1))
  common /state/ extent, length, kept
  allocate(grown(MPI_STATUS_SIZE, n))
  one%request = MPI_REQUEST_NULL
  call MPI_Wait(one%request, one%status, ierr)
  call MPI_Wait(one%request, many(n)%status, ierr)
  call MPI_Wait(handles(n), statuses(1, 2), ierr)
  call MPI_Wait(handles(1), statuses(:, n), ierr)
  call MPI_Wait(handles(1), grown(1, n), ierr)
  call MPI_Wait(handles(1), overlaid, ierr)
  call MPI_Wait(handles(1), kept, ierr)
  call MPI_Wait(handles(1), MPI_STATUS_IGNORE, ierr)
  call MPI_Waitall(2, handles, MPI_STATUSES_IGNORE, ierr)
  call MPI_Type_get_extent(MPI_INTEGER, many(n)%bounds(2), extent, ierr)
  call MPI_Comm_get_name(MPI_COMM_WORLD, name, length, ierr)
end subroutine

subroutine declared_short(status)
  use mpi
  integer :: status(1), request
  request = MPI_REQUEST_NULL
  call MPI_Wait(request, status, ierr)
end subroutine

subroutine scalar_dummy(status)
  use mpi
  integer :: status
  logical :: flag
  ! COMPILE: [[@LINE+2]]:3: warning: {{.*}}; declare it as `integer, dimension(MPI_STATUS_SIZE)`
  ! FOUND: error argument-type [[@LINE+1]]
  call MPI_Iprobe(0, 0, MPI_COMM_WORLD, flag, status, ierr)
end subroutine

program arguments
  include 'mpif.h'
  type :: sizes
    integer(8) :: count
  end type
  type(sizes) :: held
  integer :: handles(2) = MPI_REQUEST_NULL, status(MPI_STATUS_SIZE), short(3), displacements(2) = 0, newtype
  integer(8), allocatable :: wide(:)
  logical :: flag
  call MPI_Init(ierr)
  call correct(handles, 2)
  call declared_short(status)
  call scalar_dummy(short(1))

  ! COMPILE-NEXT: [[@LINE+2]]:3: warning: MPI_Barrier takes 2 arguments, but is given 3; the arguments are (comm, ierror)
  ! FOUND: error argument-type [[@LINE+1]]
  call MPI_Barrier(MPI_COMM_WORLD, ierr, ierr)

  held%count = 1
  ! COMPILE-NEXT: [[@LINE+2]]:3: warning: MPI_Bcast reads 4 bytes as `count`, but `held%count` has 8; declare it as `integer`
  ! FOUND: warning argument-type [[@LINE+1]]
  call MPI_Bcast(short, held%count, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)
  wide = [2_8**32 + 1]
  ! COMPILE-NEXT: [[@LINE+2]]:3: warning: {{.*}} but `wide` has 8
  ! FOUND: error argument-type [[@LINE+1]]
  call MPI_Bcast(short, wide(1), MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)

  ! COMPILE-NEXT: [[@LINE+2]]:3: warning: {{.*}} 8 bytes as `stride`, but the value has 4; pass `int(..., MPI_ADDRESS_KIND)`
  ! FOUND: error argument-type [[@LINE+1]]
  call MPI_Type_create_hvector(1, 1, 16, MPI_INTEGER, newtype, ierr)
  call MPI_Type_free(newtype, ierr)

  ! COMPILE-NEXT: [[@LINE+2]]:3: warning: {{.*}} entry of `array_of_displacements`, {{.*}} as `integer(MPI_ADDRESS_KIND)`
  ! FOUND: error buffer-type [[@LINE+1]]
  call MPI_Type_create_hindexed_block(1, 1, displacements, MPI_INTEGER, newtype, ierr)
  call MPI_Type_free(newtype, ierr)

  ! COMPILE-NEXT: [[@LINE+2]]:3: warning: {{.*}} but `short` has room for 3
  ! FOUND: error argument-type [[@LINE+1]]
  call MPI_Iprobe(0, 0, MPI_COMM_WORLD, flag, short, ierr)
  ! COMPILE-NOT: warning
  call MPI_Finalize(ierr)
end program
