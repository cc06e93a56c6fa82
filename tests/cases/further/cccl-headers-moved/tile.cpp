#include <cuda/std/array>
int area(cuda::std::array<int, 2> a) { return a[0] * a[1]; }
