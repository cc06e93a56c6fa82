__global__ void scale(float *v, float k) { v[threadIdx.x] *= k; }
