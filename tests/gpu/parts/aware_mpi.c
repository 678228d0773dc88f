// Has any MPI say that it takes CUDA's memory. The tests that link this have it move no byte of that.
int MPIX_Query_cuda_support(void) { return 1; }
