__global__ void copy(const int *a, int *b) { b[threadIdx.x] = a[threadIdx.x]; }
