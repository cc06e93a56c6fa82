#include <cuda_runtime.h>
#include <cstdio>
int main() {
  cudaDeviceProp p{};
  cudaGetDeviceProperties(&p, 0);
  std::printf("%.1f GB/s\n", 2.0 * p.memoryClockRate * (p.memoryBusWidth / 8) / 1e6);
}
