__global__ void __cluster_dims__(2, 1, 1) tally(int *bins) { atomicAdd(bins + threadIdx.x, 1); }
