dim3 cudaGridFor(int n) { return dim3((n + 255) / 256); }
