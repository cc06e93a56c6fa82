__global__ void leaf(int *v) { v[threadIdx.x] = 0; }
__global__ void root(int *v) { leaf<<<1, 8>>>(v); }
