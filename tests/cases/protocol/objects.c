// What is never freed or completed is reported where it was made; what a callback frees is not.
#include <mpi.h>
#include <stddef.h>

static int free_datatype(MPI_Comm comm, int key, void *datatype, void *state) { return MPI_Type_free(datatype); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm self = MPI_COMM_SELF;
  MPI_Group first, second;
  MPI_Comm_group(self, &first);
  MPI_Comm_group(self, &second);
  MPI_Group_free(&first);
  int size, key;
  MPI_Group_size(second, &size);
  MPI_Group_free(&second);

  static MPI_Datatype freed_last, kept;
  MPI_Type_contiguous(2, MPI_INT, &freed_last);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_datatype, &key, NULL);
  MPI_Comm_set_attr(self, key, &freed_last);
  MPI_Type_contiguous(3, MPI_INT, &kept); // expect: leak
  MPI_Info info;
  MPI_Info_create(&info); // expect: leak

  static int n[1], m[1];
  MPI_Request request;
  MPI_Isend(n, 1, MPI_INT, 0, 0, self, &request); // expect: request-lost
  MPI_Recv(m, 1, MPI_INT, 0, 0, self, MPI_STATUS_IGNORE);
  MPI_Recv_init(m, 1, MPI_INT, 0, 1, self, &request); // expect: leak
  MPI_Finalize();
  return 0;
}
