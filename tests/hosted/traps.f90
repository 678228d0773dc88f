! Only the user's arithmetic traps: not that of loops, array shapes or intrinsic procedures.
! RUN: typeart-flang %opt -fopenmp --typeart-overflow=signed,divide,shift,float-cast,truncation --typeart-overflow-recover %s -o program
! RUN: ./program 2>&1 | grep -v '^[0-9 ]*|' | FileCheck %s --implicit-check-not=error
program traps
  implicit none
  integer :: i, n, passes, zero, edge(huge(1) - 1:huge(1))
  integer(8) :: wide, j
  integer(2) :: small
  integer, allocatable :: cells(:)
  n = 50000 + command_argument_count()
  zero = command_argument_count()
  passes = 0
  do i = huge(i) - 2 - zero, huge(i)
    passes = passes + 1
  end do
  do i = huge(i) - 2 - zero, huge(i)
    if (passes < 0) exit
    if (passes < 0) goto 10
  end do
10 continue
  do i = -huge(i) + zero, huge(i), 2**30
    if (passes < 0) exit
  end do
  do j = huge(j) - 1 - zero, huge(j)
    passes = passes + 1
  end do
  !$omp parallel do reduction(+:passes) num_threads(2)
  do i = huge(i) - 2 - zero, huge(i)
    passes = passes + 1
  end do
  edge = [(i, i=1, 2)]
  edge(huge(1) - zero) = 3
  allocate (cells(-n:n), source=1)
  cells(::2) = cells(::2) + 1
  passes = passes + n**(1 + zero) + 2**(30 + zero) / n + modulo(huge(n) - zero, -7) + ishft(n, 32 + zero)
  passes = passes + sign(n, -1) + abs(-n) + size(cells) + ubound(edge, 1) / n + maxval(cells) + sum(edge)

  ! CHECK: error[integer-overflow]: 50000 * 50000 does not fit in integer(4)
  ! CHECK-NEXT: traps.f90:[[@LINE+1]]
  call show(n*n)
  wide = huge(wide) - zero
  ! CHECK: error[integer-overflow]: 9223372036854775807 + 50000 does not fit in integer(8)
  wide = wide + n
  passes = int(wide)
  ! CHECK: error[integer-truncation]: 50000 does not fit in integer(2)
  small = n
  small = int(n / 2, 2)
  ! CHECK: error[integer-overflow]: 25000 + 25000 does not fit in integer(2)
  small = small + small
  ! CHECK: error[integer-divide]
  passes = passes / zero
  ! CHECK: error[float-cast]
  passes = real(n)**3
  print *, passes, wide, small
contains
  subroutine show(number)
    integer, intent(in) :: number
    print *, number
  end subroutine
end program
