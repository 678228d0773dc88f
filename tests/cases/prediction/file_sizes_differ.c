// Open MPI refuses one rank's call and keeps the other waiting, so the job must be ended.
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "cells.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_set_size(file, 8 + rank); // expect: collective-mismatch
  MPI_File_close(&file);
  return MPI_Finalize();
}
