#include <cuda_fp4.h>
__global__ void pack(const float *in, __nv_fp4_e2m1 *out) { out[threadIdx.x] = __nv_fp4_e2m1(in[threadIdx.x]); }
