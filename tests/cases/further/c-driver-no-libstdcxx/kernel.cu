__global__ void zero(int *v) { *v = 0; }
extern "C" void start(void) { int *v = new int[4]; zero<<<1, 1>>>(v); delete[] v; }
