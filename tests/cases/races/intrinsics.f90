! Without optimisation, Flang's runtime does these. A mask may leave out the element that is under way.
! ranks: 1
! flags: --typeart-races
program intrinsics
  use mpi
  real :: cells(4) = 1, shifted(4), square(2, 2), copies(4, 2), total
  logical :: is_own(4) = [.true., .true., .true., .false.]
  integer :: request, ierror
  call MPI_Init(ierror)
  call MPI_Irecv(cells(4), 1, MPI_REAL, 0, 0, MPI_COMM_SELF, request, ierror)
  total = sum(cells, mask=is_own)
  total = total + sum(cells) ! expect: buffer-race
  shifted = cshift(cells, 1) ! expect: buffer-race
  shifted = shifted + [cells(3:4), cells(1:2)] ! expect: buffer-race
  square = reshape(cells, [2, 2]) ! expect: buffer-race
  copies = spread(cells, 2, 2) ! expect: buffer-race
  call MPI_Send(total, 1, MPI_REAL, 0, 0, MPI_COMM_SELF, ierror)
  call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
  print *, shifted, square, copies
  call MPI_Finalize(ierror)
end
