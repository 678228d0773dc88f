! A unit of its own, so that the callers' units do not describe these.
module grid
  type :: patch
    integer :: id
    real(4), allocatable :: u(:, :)
  end type
  type(patch), allocatable :: patches(:)
  real(8), allocatable, target :: rho(:)
  logical :: flags(3)
end module

subroutine as_integers(iw, line)
  integer :: iw(10)
  call mpi_probe(iw, line)
end subroutine

subroutine as_reals(a, n, line)
  real(4) :: a(n)
  call mpi_probe(a, line)
  a(1) = 0
end subroutine
