__global__ void dot8(const int *a, const int *b, int *c) { c[threadIdx.x] = __dp4a(a[threadIdx.x], b[threadIdx.x], 0); }
