__device__ unsigned long long square(unsigned long long n) { return n * n; }
