! A handle is a type around mpif.h's integer, so that its address can go to the routines of mpif.h as it is.
module mpi_f08_types
  implicit none
  type, bind(c) :: MPI_Status
!{status}
  end type
!{handles}
contains
!{comparisons}
end module

! MPI knows the two ignored statuses by their places in mpif.h's common blocks.
module typeart_mpi_statuses
  use mpi_f08_types, only: MPI_Status
  implicit none
  private
!{typed_header}
  public :: MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE
end module

module mpi_f08
  use, intrinsic :: iso_c_binding, only: c_ptr
  use mpi_f08_types
  use typeart_mpi_statuses, only: MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE
  use typeart_mpi_base, &
!{renames}
    old_subarrays => MPI_SUBARRAYS_SUPPORTED, old_async => MPI_ASYNC_PROTECTS_NONBLOCKING, &
    old_status => MPI_STATUS_IGNORE, old_statuses => MPI_STATUSES_IGNORE
  implicit none
  private :: c_ptr, old_status, old_statuses, old_subarrays, old_async
  logical, parameter :: MPI_SUBARRAYS_SUPPORTED = !{subarrays}
  logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = MPI_SUBARRAYS_SUPPORTED
!{constants}

  abstract interface
    subroutine MPI_User_function(invec, inoutvec, len, datatype)
      import
      type(c_ptr), value :: invec, inoutvec
      integer :: len
      type(MPI_Datatype) :: datatype
    end subroutine
    subroutine MPI_Comm_copy_attr_function(old, keyval, extra_state, value_in, value_out, flag, ierror)
      import
      type(MPI_Comm) :: old
      integer :: keyval, ierror
      integer(MPI_ADDRESS_KIND) :: extra_state, value_in, value_out
      logical :: flag
    end subroutine
    subroutine MPI_Comm_delete_attr_function(object, keyval, value, extra_state, ierror)
      import
      type(MPI_Comm) :: object
      integer :: keyval, ierror
      integer(MPI_ADDRESS_KIND) :: value, extra_state
    end subroutine
    subroutine MPI_Win_copy_attr_function(old, keyval, extra_state, value_in, value_out, flag, ierror)
      import
      type(MPI_Win) :: old
      integer :: keyval, ierror
      integer(MPI_ADDRESS_KIND) :: extra_state, value_in, value_out
      logical :: flag
    end subroutine
    subroutine MPI_Win_delete_attr_function(object, keyval, value, extra_state, ierror)
      import
      type(MPI_Win) :: object
      integer :: keyval, ierror
      integer(MPI_ADDRESS_KIND) :: value, extra_state
    end subroutine
    subroutine MPI_Type_copy_attr_function(old, keyval, extra_state, value_in, value_out, flag, ierror)
      import
      type(MPI_Datatype) :: old
      integer :: keyval, ierror
      integer(MPI_ADDRESS_KIND) :: extra_state, value_in, value_out
      logical :: flag
    end subroutine
    subroutine MPI_Type_delete_attr_function(object, keyval, value, extra_state, ierror)
      import
      type(MPI_Datatype) :: object
      integer :: keyval, ierror
      integer(MPI_ADDRESS_KIND) :: value, extra_state
    end subroutine
    subroutine MPI_Comm_errhandler_function(object, error_code)
      import
      type(MPI_Comm) :: object
      integer :: error_code
    end subroutine
    subroutine MPI_Win_errhandler_function(object, error_code)
      import
      type(MPI_Win) :: object
      integer :: error_code
    end subroutine
    subroutine MPI_File_errhandler_function(object, error_code)
      import
      type(MPI_File) :: object
      integer :: error_code
    end subroutine
    subroutine MPI_Session_errhandler_function(object, error_code)
      import
      type(MPI_Session) :: object
      integer :: error_code
    end subroutine
    subroutine MPI_Grequest_query_function(extra_state, status, ierror)
      import
      integer(MPI_ADDRESS_KIND) :: extra_state
      type(MPI_Status) :: status
      integer :: ierror
    end subroutine
    subroutine MPI_Grequest_free_function(extra_state, ierror)
      import
      integer(MPI_ADDRESS_KIND) :: extra_state
      integer :: ierror
    end subroutine
    subroutine MPI_Grequest_cancel_function(extra_state, complete, ierror)
      import
      integer(MPI_ADDRESS_KIND) :: extra_state
      logical :: complete
      integer :: ierror
    end subroutine
    subroutine MPI_Datarep_extent_function(datatype, extent, extra_state, ierror)
      import
      type(MPI_Datatype) :: datatype
      integer(MPI_ADDRESS_KIND) :: extent, extra_state
      integer :: ierror
    end subroutine
    subroutine MPI_Datarep_conversion_function(userbuf, datatype, count, filebuf, position, extra_state, ierror)
      import
      type(c_ptr), value :: userbuf, filebuf
      type(MPI_Datatype) :: datatype
      integer :: count, ierror
      integer(MPI_OFFSET_KIND) :: position
      integer(MPI_ADDRESS_KIND) :: extra_state
    end subroutine
  end interface

!{interfaces}
contains
  subroutine MPI_Status_f082f(f08_status, f_status, ierror)
    type(MPI_Status), intent(in) :: f08_status
    integer, intent(out) :: f_status(MPI_STATUS_SIZE)
    integer, optional, intent(out) :: ierror
    f_status = transfer(f08_status, f_status)
    if (present(ierror)) ierror = MPI_SUCCESS
  end subroutine

  subroutine MPI_Status_f2f08(f_status, f08_status, ierror)
    integer, intent(in) :: f_status(MPI_STATUS_SIZE)
    type(MPI_Status), intent(out) :: f08_status
    integer, optional, intent(out) :: ierror
    f08_status = transfer(f_status, f08_status)
    if (present(ierror)) ierror = MPI_SUCCESS
  end subroutine
end module
