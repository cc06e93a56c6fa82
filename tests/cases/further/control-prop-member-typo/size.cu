int blocks(const cudaDeviceProp &p) { return 4 * p.numMultiprocessors; }
