#include <cub/cub.cuh>
struct Square { __host__ __device__ float operator()(float x) const { return x * x; } };
float first(const float *v) {
  cub::TransformInputIterator<float, Square, const float *> it(v, Square{});
  return *it;
}
