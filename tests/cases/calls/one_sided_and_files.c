// The origin, result and compare buffers of one-sided calls, window memory, and the forms of file access.
#include <mpi.h>
#include <stddef.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  static int exposed[8], n[2], m[2];
  static float f[2];
  MPI_Win window;
  MPI_Request r;
  MPI_Win_create(exposed, sizeof exposed + 4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &window); // expect: buffer-overflow
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  MPI_Get(f, 2, MPI_INT, 0, 0, 2, MPI_INT, window); // expect: buffer-type
  MPI_Win_flush(0, window);
  MPI_Raccumulate(f, 2, MPI_INT, 0, 0, 2, MPI_INT, MPI_MAX, window, &r); // expect: buffer-type
  MPI_Wait(&r, MPI_STATUS_IGNORE);
  MPI_Get_accumulate(f, 2, MPI_INT, n, 2, MPI_INT, 0, 2, 2, MPI_INT, MPI_NO_OP, window);
  MPI_Fetch_and_op(NULL, m, MPI_INT, 0, 4, MPI_NO_OP, window);
  MPI_Win_flush(0, window);
  MPI_Fetch_and_op(n, f, MPI_INT, 0, 5, MPI_MAX, window); // expect: buffer-type
  MPI_Win_flush(0, window);
  MPI_Put(f, 2, MPI_INT, MPI_PROC_NULL, 0, 2, MPI_INT, window);
  MPI_Win_unlock(0, window);
  MPI_Win_free(&window);

  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write_all(file, n, 2, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_iread_at(file, 0, f, 2, MPI_INT, &r); // expect: buffer-type
  MPI_Wait(&r, MPI_STATUS_IGNORE);
  MPI_File_write_all_begin(file, f, 2, MPI_INT); // expect: buffer-type
  MPI_File_write_all_end(file, f, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Finalize();
  return 0;
}
