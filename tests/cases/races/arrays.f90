! Array syntax touches a pending receive, and half of an allocated array is sent unset.
! flags: --typeart-races --typeart-uninitialised
program arrays
  use mpi
  implicit none
  real(8), allocatable :: field(:, :), copy(:, :), half(:)
  real(8) :: total(4)
  integer :: rank, request, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  allocate (field(4, 3), copy(4, 3), half(4))
  field = 1
  call MPI_Irecv(field(1, 3), 4, MPI_DOUBLE_PRECISION, rank, 0, MPI_COMM_WORLD, request, error)
  field(:, 2) = 2 * field(:, 1)
  copy = field ! expect: buffer-race
  print *, field(2, 1:2)
  print *, field(2, :) ! expect: buffer-race
  call MPI_Send(copy, 4, MPI_DOUBLE_PRECISION, rank, 0, MPI_COMM_WORLD, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  half(1:2) = field(1:2, 3)
  call MPI_Allreduce(half, total, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Allreduce(half, total, 4, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error) ! expect: buffer-uninitialised
  call send_local()
  call MPI_Finalize(error)
contains
  subroutine send_local()
    integer :: counts(3), sums(3)
    counts(1) = rank
    call MPI_Allreduce(counts, sums, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error) ! expect: buffer-uninitialised
  end subroutine
end program
