subroutine temporary(x, y)
  real(8) :: x, y
  integer :: later(4)
  call mpi_probe([x, y], __LINE__) ! is: unknown
  call as_integers([x, y], __LINE__) ! is: unknown
  call mpi_probe(later, __LINE__) ! has: stack later, 16 bytes, integer(4), dimension(4)
end subroutine

subroutine generic()
  interface probe
    subroutine mpi_probe(buffer, line)
      integer :: buffer(*), line
    end subroutine
  end interface
  integer :: requests(4), line
  line = __LINE__ + 1
  call probe(requests, line) ! is: stack requests, 16 bytes, integer(4), dimension(4)
end subroutine

subroutine run() bind(c)
  use grid
  real(4) :: edge(3, 2), x
  real(8) :: work(100), y
  complex(8), allocatable :: waves(:)
  real(8), pointer :: part(:)
  integer :: steps, bits
  character(5) :: word
  common /state/ y, steps
  equivalence (x, bits)
  allocate(patches(2), rho(5), waves(2))
  allocate(patches(1)%u(1, 1), patches(2)%u(2, 2))
  part => rho(2:)
  call mpi_probe(edge(2, 2), __LINE__) ! is: stack edge, 24 bytes, real(4), dimension(3,2)
  call mpi_probe(word, __LINE__) ! is: stack word, 5 bytes, character, dimension(5)
  call mpi_probe(flags, __LINE__) ! is: global flags, 12 bytes, logical(4), dimension(3)
  call mpi_probe(steps, __LINE__) ! is: global steps, 16 bytes, integer(4) at 8, real(8)
  call mpi_probe(x, __LINE__) ! has: 4 bytes, real(4), integer(4)
  call mpi_probe(rho, __LINE__) ! is: heap rho, 40 bytes, real(8)...
  call mpi_probe(part(1), __LINE__) ! has: 40 bytes, real(8)...
  call mpi_probe(patches(2)%id, __LINE__) ! is: heap patches, 192 bytes, type(patch)...
  call as_reals(patches(2)%u, 4, __LINE__) ! is: heap patches%u, 16 bytes, real(4)...
  call as_integers(work(51), __LINE__) ! is: stack work, 800 bytes, real(8), dimension(100), integer(4)...
  call as_integers(rho(2), __LINE__) ! is: heap rho, 40 bytes, real(8)..., integer(4)...
  call mpi_probe(waves, __LINE__) ! is: heap waves, 32 bytes, complex(8)...
  call generic()
  call temporary(rho(1), rho(2))
end subroutine
