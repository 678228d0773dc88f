! modules.rs fills in the lines of the form !{...}, here and in mpi_f08.f90.

! What `mpi` and `mpi_f08` share.
module typeart_mpi_base
  implicit none
  include 'mpif.h'
  include 'typeart_mpi_sizeof.h'
  interface MPI_F_sync_reg
    subroutine typeart_mpi_f_sync_reg(buf)
      real :: buf
      !dir$ ignore_tkr (tkr) buf
    end subroutine
  end interface
  interface
    subroutine MPI_Pcontrol(level)
      integer, intent(in) :: level
    end subroutine
  end interface
  procedure(MPI_Pcontrol) :: PMPI_Pcontrol
end module

module mpi
  use typeart_mpi_base
  implicit none
!{interfaces}
end module

subroutine typeart_mpi_sentinels(bottom, in_place, status_ignore)
  use typeart_mpi_base
  integer(MPI_ADDRESS_KIND), intent(out) :: bottom, in_place, status_ignore
  bottom = loc(MPI_BOTTOM)
  in_place = loc(MPI_IN_PLACE)
  status_ignore = loc(MPI_STATUS_IGNORE)
end subroutine
