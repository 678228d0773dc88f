// The blocks of containers are allocated and freed at the user's lines.
// ranks: 1
// allow: buffer-modified
#include <map>
#include <memory>
#include <mpi.h>
#include <string>
#include <vector>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  std::string name(40, ' ');
  MPI_Bcast(name.data(), 400, MPI_CHAR, 0, MPI_COMM_SELF); // expect: buffer-overflow
  // CHECK-DAG: allocated at {{.*}}container_places.cpp:12

  MPI_Request request;
  std::vector<float> weights(4);
  MPI_Isend(weights.data(), 4, MPI_FLOAT, 0, 0, MPI_COMM_SELF, &request);
  weights.resize(4000);
  MPI_Recv(weights.data(), 4, MPI_FLOAT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE); // somewhere: buffer-lifetime
  // CHECK-DAG: allocated at {{.*}}container_places.cpp:17
  // CHECK-DAG: freed at {{.*}}container_places.cpp:19

  auto shared = std::make_shared<std::vector<double>>(4);
  MPI_Irecv(shared->data(), 4, MPI_DOUBLE, 0, 1, MPI_COMM_SELF, &request);
  shared.reset();
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  // CHECK-DAG: freed at {{.*}}container_places.cpp:27

  std::map<int, std::vector<float>> halos;
  halos[1].resize(8);
  MPI_Bcast(halos[1].data(), 8, MPI_INT, 0, MPI_COMM_SELF); // expect: buffer-type
  // CHECK-DAG: allocated at {{.*}}container_places.cpp:33
  return MPI_Finalize();
}
