#include <span>
float sum(std::span<const float> v) { float s = 0; for (float x : v) s += x; return s; }
