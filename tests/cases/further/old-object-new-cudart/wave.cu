int main() { cudaDeviceProp p; return cudaGetDeviceProperties(&p, 0); }
