__device__ int weight(int);
__global__ void fill(int *v) { v[threadIdx.x] = weight(threadIdx.x); }
int main() { fill<<<1, 1>>>(nullptr); }
