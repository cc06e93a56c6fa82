__global__ void add(int *v) { v[threadIdx.x] += 3; }
