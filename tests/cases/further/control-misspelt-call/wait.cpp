#include <cuda_runtime.h>
bool wait(cudaStream_t s) { return cudaStreamSyncronize(s) == cudaSuccess; }
