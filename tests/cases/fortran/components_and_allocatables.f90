! The arguments are components, and an allocatable whose length only the run knows.
! ranks: 1
program components
  implicit none
  include 'mpif.h'
  type settings
    integer :: id = 0, extent = 0, spare(2) = 0
    integer(8) :: count = 1
  end type
  type(settings) :: own
  integer :: ierror, sent = 0, received
  integer(MPI_ADDRESS_KIND) :: lower
  integer, allocatable :: short(:), whole(:)
  allocate(short(4), whole(MPI_STATUS_SIZE))
  call MPI_Init(ierror)
  call MPI_Bcast(sent, own%count, MPI_INTEGER, 0, MPI_COMM_SELF, ierror) ! warn: argument-type
  call MPI_Type_get_extent(MPI_INTEGER, lower, own%extent, ierror) ! expect: argument-type
  call MPI_Recv(received, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, whole, ierror)
  call MPI_Recv(received, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, short, ierror) ! expect: argument-type
  call MPI_Finalize(ierror)
end
