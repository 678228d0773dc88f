! The generated mpi module and mpif.h work in fixed form, also side by side.
! RUN: typeart-mpifort -c %s -o program.o 2> messages
! RUN: test ! -s messages
! RUN: typeart-mpifort program.o -o program
! RUN: %mpirun -np 2 ./program
      subroutine total(value)
      include 'mpif.h'
      integer value, ierr
      call MPI_ALLREDUCE(MPI_IN_PLACE, value, 1, MPI_INTEGER, MPI_SUM,
     &                   MPI_COMM_WORLD, ierr)
      end

      program classic
      use mpi, only: MPI_Init, MPI_Finalize, MPI_Comm_rank, MPI_Bcast,
     &  MPI_Sizeof, MPI_COMM_WORLD, MPI_CHARACTER, MPI_COMPLEX
      implicit none
      integer rank, value, bytes, ierr
      character*4 word
      complex wave(2, 2)
      call MPI_Init(ierr)
      call MPI_Comm_rank(MPI_COMM_WORLD, ierror=ierr, rank=rank)
      value = rank + 20
      call total(value)
      word = merge('left', 'none', rank == 1)
      wave = rank
      call MPI_Bcast(word, 4, MPI_CHARACTER, 1, MPI_COMM_WORLD, ierr)
      call MPI_Bcast(wave, 4, MPI_COMPLEX, 1, MPI_COMM_WORLD, ierr)
      call MPI_Sizeof(wave, bytes, ierr)
! CHECK: left 41  4  8
      if (rank == 0) print '(a, 3i3)', word, value, int(sum(wave)),
     &  bytes
      call MPI_Finalize(ierr)
      end
