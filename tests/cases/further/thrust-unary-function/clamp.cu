#include <thrust/functional.h>
struct Clamp : public thrust::unary_function<float, float> {
  __host__ __device__ float operator()(float x) const { return x < 0 ? 0 : x; }
};
