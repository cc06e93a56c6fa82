#include <curand_kernel.h>
__global__ void seed(curandState *s) { curand_init(7, threadIdx.x, 0, s + threadIdx.x); }
