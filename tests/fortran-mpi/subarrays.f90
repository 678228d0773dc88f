! On MPICH, mpi_f08 takes array sections in non-blocking calls, and their datatypes are still checked.
! RUN: TYPEART_MPIFORT=mpifort.mpich typeart-mpifort %opt %s -o program
! RUN: typeart run -- mpirun.mpich -np 2 ./program right 2> messages
! RUN: jq -r '"\(.findings | length) findings"' typeart-report/report.json
! RUN: not typeart run -- mpirun.mpich -np 2 ./program wrong 2> messages
! RUN: jq -r '.findings[] | "\(.check) \(.location.line)"' typeart-report/report.json
! RUN: not mpirun.mpich -np 1 ./program reduce 2>&1 | grep typeart:
module counters
  type :: counter
    integer :: n
  contains
    procedure, nopass :: nothing
  end type
contains
  subroutine nothing()
  end subroutine
end module

program subarrays
  use mpi_f08
  use counters
  implicit none
  integer, asynchronous :: from(4, 3, 2), to(4, 3, 2), expected(4, 3, 2), single
  type(counter), asynchronous :: counted(3)
  character(3), asynchronous :: words(3)
  type(MPI_Request) :: requests(2)
  integer :: rank, i
  character(8) :: mode

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call get_command_argument(1, mode)
  from = reshape([(i, i = 1, 24)], shape(from))
  to = 0
  expected = 0

  if (mode == 'right') then
    ! CHECK: supported T
    if (rank == 0) print '(a, l2)', 'supported', MPI_SUBARRAYS_SUPPORTED

    ! CHECK-NEXT: reversed T
    call MPI_Irecv(to(1, :, :), 6, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(from(2, 3:1:-1, :), 6_MPI_COUNT_KIND, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(2))
    expected(1, :, :) = from(2, 3:1:-1, :)
    call compare('reversed', 2)

    ! CHECK-NEXT: partial T
    call MPI_Irecv(to(2:3, ::2, :), 7, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(from, 7, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(2))
    expected(2:3, ::2, :) = reshape([1, 2, 3, 4, 5, 6, 7, 0], [2, 2, 2])
    call compare('partial', 2)

    ! CHECK-NEXT: gathered T
    call MPI_Iallgather(from(4, :, 1), 3, MPI_INTEGER, to(2, :, :), 3, MPI_INTEGER, MPI_COMM_WORLD, requests(1))
    expected(2, :, :) = spread(from(4, :, 1), 2, 2)
    call compare('gathered', 1)

    ! CHECK-NEXT: displaced T
    single = 7 + rank
    call MPI_Iallgatherv(single, 1, MPI_INTEGER, to(3, :, 1), [1, 1], [2, 0], MPI_INTEGER, MPI_COMM_WORLD, requests(1))
    expected(3, :, 1) = [8, 0, 7]
    call compare('displaced', 1)

    ! CHECK-NEXT: in place T
    to = 1
    call MPI_Iallreduce(MPI_IN_PLACE, to(:, :, 1), 12, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
    expected = 1
    expected(:, :, 1) = 2
    call compare('in place', 1)

    ! CHECK-NEXT: 1 0 1 bbb aaa bbb
    counted%n = rank
    words = repeat(achar(iachar('a') + rank), 3)
    call MPI_Ibcast(counted(::2), 2, MPI_INTEGER, 1, MPI_COMM_WORLD, requests(1))
    call MPI_Ibcast(words(::2), 6, MPI_CHARACTER, 1, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    if (rank == 0) print '(3i2, 3(1x, a))', counted%n, words
    ! CHECK-NEXT: 0 findings
  else if (mode == 'wrong') then
    ! CHECK-NEXT: buffer-type [[@LINE+1]]
    call MPI_Ibcast(to(1, :, 1), 3, MPI_REAL, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
  else
    ! CHECK-NEXT: MPI_Iallreduce cannot take this array section as `recvbuf`
    call MPI_Iallreduce(from, to(1, :, 1), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
  end if
  call MPI_Finalize()
contains
  subroutine compare(name, pending)
    character(*) :: name
    integer :: pending
    call MPI_Waitall(pending, requests, MPI_STATUSES_IGNORE)
    if (rank == 0) print '(a, l2)', name, all(to == expected)
    to = 0
    expected = 0
  end subroutine
end program
