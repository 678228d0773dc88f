! Automatic, saved and module variables, EQUIVALENCE, and a COMMON block that another unit sees differently.
! with: parts/other_view.f90
module settings
  implicit none
  integer :: sizes(3) = 0
contains
  subroutine automatic(n)
    use mpi
    integer, intent(in) :: n
    logical :: mask(n, 2)
    real(8), save :: total
    integer :: e
    call MPI_Bcast(mask, 2*n, MPI_LOGICAL, 0, MPI_COMM_WORLD, e)
    call MPI_Bcast(mask, 2*n, MPI_INTEGER, 0, MPI_COMM_WORLD, e) ! expect: buffer-type
    call MPI_Bcast(total, 1, MPI_REAL, 0, MPI_COMM_WORLD, e) ! expect: buffer-type
  end subroutine

  subroutine overlaid()
    use mpi
    integer :: words(4), e
    real :: reals(2)
    equivalence (words(3), reals)
    call MPI_Bcast(words, 4, MPI_INTEGER, 0, MPI_COMM_WORLD, e)
    call MPI_Bcast(reals, 2, MPI_REAL, 0, MPI_COMM_WORLD, e)
    call MPI_Bcast(words, 4, MPI_REAL, 0, MPI_COMM_WORLD, e) ! expect: buffer-type
  end subroutine
end module

program storage
  use mpi
  use settings
  implicit none
  integer :: e, scratch(4)
  common /work/ scratch
  call MPI_Init(e)
  call automatic(3)
  call overlaid()
  call MPI_Bcast(sizes, 3, MPI_REAL, 0, MPI_COMM_WORLD, e) ! expect: buffer-type
  call MPI_Bcast(scratch, 4, MPI_INTEGER, 0, MPI_COMM_WORLD, e)
  call other_view()
  call MPI_Bcast(scratch, 4, MPI_LOGICAL, 0, MPI_COMM_WORLD, e) ! expect: buffer-type
  call MPI_Reduce_local(e + 2, sizes, 1, MPI_INTEGER, MPI_SUM, e)
  call MPI_Bcast(e + 2, 1, MPI_REAL, 0, MPI_COMM_SELF, e) ! expect: buffer-type
  call MPI_Finalize(e)
end program
