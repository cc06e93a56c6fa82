float leaky(float x) { return x > 0 ? x : 0.1f * x; }
__global__ void activate(float *v) { v[threadIdx.x] = leaky(v[threadIdx.x]); }
