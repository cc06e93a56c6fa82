__global__ void shift(float *v) { v[threadIdx.x] += 1; }
