! Shared, private and thread-private variables, in regions and in tasks.
! flags: -fopenmp
program openmp_data_sharing
  use mpi
  use omp_lib
  implicit none
  integer :: provided, ierr, fresh(2), counter
  real :: shared(2), carried(3)
  integer, save :: mine(4)
  !$omp threadprivate(mine)
  call MPI_Init_thread(MPI_THREAD_MULTIPLE, provided, ierr)
  carried = 0
  !$omp parallel num_threads(2) private(fresh, counter, ierr)
  if (omp_get_thread_num() == 1) then
    call MPI_Bcast(shared, 2, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
    call MPI_Bcast(fresh, 2, MPI_REAL, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
    call MPI_Bcast(counter, 1, MPI_REAL, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
    call MPI_Bcast(mine, 4, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)
    call MPI_Bcast(mine, 4, MPI_REAL, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
    !$omp task firstprivate(carried)
    call MPI_Bcast(carried, 3, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr) ! expect: buffer-type
    !$omp end task
    !$omp taskwait
  end if
  !$omp end parallel
  call MPI_Finalize(ierr)
end program
