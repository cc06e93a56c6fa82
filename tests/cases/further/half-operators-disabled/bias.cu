#include <cuda_fp16.h>
__global__ void bias(__half *v, __half b) { v[threadIdx.x] = v[threadIdx.x] + b; }
