// Every way to send and receive looks at its buffer.
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  static float f[2], g[2], h[2];
  static int n[2], attached[1024];
  MPI_Comm self = MPI_COMM_SELF;
  MPI_Request r[2];
  MPI_Message message;
  MPI_Buffer_attach(attached, sizeof attached);

  MPI_Irecv(f, 2, MPI_INT, 0, 0, self, r); // expect: buffer-type
  MPI_Ssend(g, 2, MPI_INT, 0, 0, self);    // expect: buffer-type
  MPI_Wait(r, MPI_STATUS_IGNORE);
  MPI_Irecv(n, 2, MPI_INT, 0, 0, self, r);
  MPI_Irsend(g, 2, MPI_INT, 0, 0, self, r + 1); // expect: buffer-type
  MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
  MPI_Bsend(g, 2, MPI_INT, 0, 0, self); // expect: buffer-type
  MPI_Mprobe(0, 0, self, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(f, 2, MPI_INT, &message, MPI_STATUS_IGNORE); // expect: buffer-type
  MPI_Mprobe(MPI_PROC_NULL, 0, self, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(f, 2, MPI_INT, &message, MPI_STATUS_IGNORE);
  MPI_Sendrecv(n, 2, MPI_INT, 0, 0, f, 2, MPI_INT, 0, 0, self, MPI_STATUS_IGNORE); // expect: buffer-type
  MPI_Sendrecv(f, 2, MPI_INT, MPI_PROC_NULL, 0, g, 2, MPI_INT, MPI_PROC_NULL, 0, self, MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(h, 2, MPI_INT, 0, 0, 0, 0, self, MPI_STATUS_IGNORE); // expect: buffer-type
  MPI_Send_init(g, 2, MPI_INT, 0, 0, self, r);                              // expect: buffer-type
  MPI_Recv_init(f, 2, MPI_INT, 0, 0, self, r + 1);                          // expect: buffer-type
  MPI_Startall(2, r);
  MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
  MPI_Request_free(r);
  MPI_Request_free(r + 1);

  char packed[16];
  int position = 0;
  MPI_Pack(f, 2, MPI_INT, packed, sizeof packed, &position, self); // expect: buffer-type
  MPI_Pack(n, 2, MPI_INT, packed, 100, &position, self);           // expect: buffer-overflow
  position = 0;
  MPI_Unpack(packed, sizeof packed, &position, f, 2, MPI_INT, self); // expect: buffer-type
  MPI_Reduce_local(n, f, 2, MPI_INT, MPI_MAX);                       // expect: buffer-type

  void *detached;
  MPI_Buffer_detach(&detached, &position);
  MPI_Finalize();
  return 0;
}
