! On MPICH 4, mpi_f08 takes counts of MPI_COUNT_KIND, and the checker sees each such call at its own line.
! RUN: TYPEART_MPIFORT=mpifort.mpich typeart-mpifort %s -o program
! RUN: not typeart run -- mpirun.mpich -np 2 ./program 2> findings
! RUN: jq -r '.findings[] | "\(.check) \(.location.line)"' typeart-report/report.json | sort
program large_counts
  use mpi_f08
  use iso_c_binding, only: c_ptr, c_loc, c_associated
  implicit none
  integer(MPI_COUNT_KIND) :: two = 2, received
  integer, target :: room(1000)
  integer :: rank, sums(2), error, bytes
  type(MPI_Status) :: status
  type(c_ptr) :: detached

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  sums = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, sums, two, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Sendrecv_replace(sums, two, MPI_INTEGER, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call MPI_Sendrecv_replace(sums, two, MPI_INTEGER, 1 - rank, 5, 1 - rank, 5, MPI_COMM_WORLD, status)
  call MPI_Get_count(status, MPI_INTEGER, received)
  call MPI_Buffer_attach(room, 4000)
  call MPI_Buffer_detach(detached, bytes)
  ! CHECK: 3 3 0 5 2 T
  if (rank == 0) print '(5(i0, 1x), l1)', sums, error, status%MPI_TAG, received, c_associated(detached, c_loc(room))

  ! CHECK-NEXT: buffer-type [[@LINE+1]]
  call MPI_Bcast(sums, two, MPI_REAL, 0, MPI_COMM_WORLD)
  ! CHECK-NEXT: buffer-type [[@LINE+1]]
  call MPI_Bcast(sums, two, MPI_REAL, 0, MPI_COMM_WORLD)
  call MPI_Finalize()
end program
