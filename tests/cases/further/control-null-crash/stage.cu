#include <cstdio>
struct Staging { float *host = nullptr; };
int main() {
  Staging s;
  std::fprintf(stderr, "Preparing CUDA staging buffer\n");
  for (int i = 0; i < 64; ++i) s.host[i] = i;
}
