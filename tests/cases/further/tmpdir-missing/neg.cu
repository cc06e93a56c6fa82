__global__ void negate(int *v) { v[threadIdx.x] = -v[threadIdx.x]; }
