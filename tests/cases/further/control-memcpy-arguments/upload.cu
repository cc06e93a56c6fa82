void upload(float *to, const float *from, size_t n) { cudaMemcpy(to, from, n * sizeof *to); }
