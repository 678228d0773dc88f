! The program asks for the highest tag, which a binding answers without the C procedure.
! CHECK-NOT: portability
! CHECK: no findings
program highest_tag
  use mpi
  integer(MPI_ADDRESS_KIND) :: highest
  logical :: is_set
  integer :: token = 0
  call MPI_Init(ierr)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, highest, is_set, ierr)
  n = int(highest)
  call MPI_Sendrecv_replace(token, 1, MPI_INTEGER, 0, n, 0, n, MPI_COMM_SELF, MPI_STATUS_IGNORE, ierr)
  call MPI_Finalize(ierr)
end program
