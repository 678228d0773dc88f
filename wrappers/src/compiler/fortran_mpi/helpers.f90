subroutine typeart_mpi_sizeof(x, size, ierror)
  class(*), intent(in) :: x(..)
  integer, intent(out) :: size
  integer, optional, intent(out) :: ierror
  size = storage_size(x) / 8
  if (present(ierror)) ierror = 0
end subroutine

! Does its work by being out of the optimiser's sight.
subroutine typeart_mpi_f_sync_reg(buf)
  integer :: buf(*)
end subroutine
