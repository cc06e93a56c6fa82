#include <cuda_runtime.h>
__global__ void saxpy(float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += a * x[i];
}
void launch(const float *x, float *y) { saxpy<<<4, 64>>>(2.f, x, y); }
