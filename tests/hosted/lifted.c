// The filter follows captured variables into a parallel region, which is a lambda in ASR.
// RUN: typeart-clang -fopenmp -c %s --typeart-call-filter --typeart-emit=asr -o unit.asr
// RUN: typeart asr verify unit.asr
// RUN: FileCheck %s --input-file unit.asr --implicit-check-not '(stack $unsent'
// CHECK: (track (stack $sent
// CHECK: (track (heap
// CHECK: (lambda
#include <stdlib.h>

int MPI_Send(void *);

void work(void) {
  double sent[4], unsent[4];
  float *block = malloc(64);
#pragma omp parallel
  {
    unsent[0] = block[0];
    MPI_Send(sent);
  }
}
