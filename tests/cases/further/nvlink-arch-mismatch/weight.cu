__device__ int weight(int i) { return 2 * i; }
