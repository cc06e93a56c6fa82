#include <algorithm>
__global__ void limit(int *v, int top) { v[threadIdx.x] = std::min(v[threadIdx.x], top); }
