! Memory of C is sent by Fortran, and memory of Fortran by C.
! with: parts/mixed.c
program mixed
  use mpi
  use iso_c_binding
  implicit none
  type, bind(c) :: cell
    integer(c_int) :: id
    real(c_double) :: value
  end type
  interface
    type(c_ptr) function make_cells() bind(c)
      import
    end function
    subroutine share_value(one) bind(c)
      import
      type(cell) :: one
    end subroutine
  end interface
  type(cell), pointer :: cells(:)
  type(cell) :: own
  integer :: e
  call MPI_Init(e)
  call c_f_pointer(make_cells(), cells, [3])
  cells(2:3) = cells(1:2)
  call MPI_Bcast(cells(3)%value, 1, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, e)
  call MPI_Bcast(cells(3)%id, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, e)
  call MPI_Bcast(cells(3)%id, 1, MPI_REAL, 0, MPI_COMM_WORLD, e) ! expect: buffer-type
  call share_value(own)
  call MPI_Finalize(e)
end program
