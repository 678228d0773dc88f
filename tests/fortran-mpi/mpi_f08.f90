! The generated mpi_f08 works on an MPI that was built with gfortran.
! RUN: typeart-mpifort -O1 %s -o program
! RUN: %mpirun -np 2 ./program
module operators
  use mpi_f08
  use iso_c_binding, only: c_ptr, c_f_pointer
  implicit none
contains
  subroutine append_digit(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call c_f_pointer(invec, left, [len])
    call c_f_pointer(inoutvec, right, [len])
    if (datatype == MPI_INTEGER) right = 10 * left + right
  end subroutine
end module

program modern
  use operators
  implicit none
  procedure(MPI_User_function), pointer :: user_function
  type(MPI_Comm) :: copy
  type(MPI_Op) :: op
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  type(c_ptr) :: memory
  character(MPI_MAX_OBJECT_NAME) :: name
  character(5) :: word
  real(8) :: grid(3, 3)
  integer, pointer :: block(:)
  integer :: rank, digits, length, bytes, received, error, ignored_before(MPI_STATUS_SIZE)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_dup(newcomm=copy, comm=MPI_COMM_WORLD)
  call MPI_Comm_set_name(copy, 'twin')
  call MPI_Comm_get_name(copy, name, length)

  user_function => append_digit
  call MPI_Op_create(user_function, .false., op)
  digits = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, digits, 1, MPI_INTEGER, op, copy)
  call MPI_Op_free(op)

  grid = rank
  call MPI_Sendrecv_replace(grid(2, :), 3, MPI_REAL8, 1 - rank, 7, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, status)
  call MPI_Get_count(status, MPI_REAL8, received)
  call MPI_Sizeof(grid, bytes)

  ignored_before = transfer(MPI_STATUSES_IGNORE, ignored_before)
  call MPI_Irecv(word, 5, MPI_CHARACTER, 1 - rank, 9, copy, requests(1))
  call MPI_Isend('hello', 5, MPI_CHARACTER, 1 - rank, 9, copy, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  call MPI_F_sync_reg(word)

  call MPI_Alloc_mem(8_MPI_ADDRESS_KIND, MPI_INFO_NULL, memory)
  call c_f_pointer(memory, block, [2])
  block = 3
  call MPI_Free_mem(block)
  call PMPI_Barrier(copy)
  call MPI_Comm_free(copy)

  if (rank == 0) then
    ! CHECK: name twin, error 0, digits 12
    print '(2a, 2(a, i0))', 'name ', name(:length), ', error ', error, ', digits ', digits
    ! CHECK: from 1, tag 7, count 3, sum 3, size 8
    print '(5(a, i0))', 'from ', status%MPI_SOURCE, ', tag ', status%MPI_TAG, ', count ', received, &
      ', sum ', int(sum(grid)), ', size ', bytes
    ! CHECK: hello T T T T
    print '(a, 4l2)', word, all(requests == MPI_REQUEST_NULL), copy /= MPI_COMM_WORLD, MPI_Wtime() >= 0, &
      all(ignored_before == transfer(MPI_STATUSES_IGNORE, ignored_before))
  end if
  call MPI_Finalize()
end program
