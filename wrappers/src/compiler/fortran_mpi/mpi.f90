! modules.rs fills in the lines of the form !{...}, here and in mpi_f08.f90.

! What `mpi` and `mpi_f08` share.
module typeart_mpi_base
  implicit none
  include 'mpif.h'
  include 'typeart_mpi_sizeof.h'
  interface MPI_F_sync_reg
    subroutine typeart_mpi_f_sync_reg(buf)
      integer :: buf(*)
      !dir$ ignore_tkr (tkr) buf
    end subroutine
  end interface
end module

module mpi
  use typeart_mpi_base
  implicit none
!{interfaces}
end module
