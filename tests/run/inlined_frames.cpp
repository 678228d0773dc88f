// The location is the user's innermost frame, without -g, through inlining and past the system's headers.
// After a rebuild, the old addresses are not looked up in the new program.
//
// RUN: typeart-mpic++ %opt %s -o program
// RUN: not typeart run -- mpirun.openmpi -np 1 ./program
// RUN: mpicc.openmpi %S/parts/faults.c -o program && not typeart report
// RUN: rm typeart-report/report.json && not typeart report
#include <functional>
#include <mpi.h>

static float values[4];

static inline void share() {
  // CHECK: --> {{.*}}inlined_frames.cpp:[[#LINE:@LINE+1]]:3
  std::invoke(MPI_Bcast, values, 4, MPI_INT, 0, MPI_COMM_SELF);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  // CHECK: share{{.*}} at {{.*}}inlined_frames.cpp:[[#LINE]]
  // CHECK-NEXT: main at {{.*}}inlined_frames.cpp:[[#@LINE+1]]
  share();
  return MPI_Finalize();
}

// CHECK: --> {{.*}}inlined_frames.cpp:[[#LINE]]:3
// CHECK: --> program+0x
// CHECK: typeart: warning: {{.*}}program has changed or gone since the run
