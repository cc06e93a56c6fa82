// sin() on the GPU is one of the functions of libdevice.
__global__ void sine(double *values) { values[threadIdx.x] = sin(values[threadIdx.x]); }

int main() { sine<<<1, 1>>>(nullptr); }
