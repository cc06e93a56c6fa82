extern __device__ unsigned long long square(unsigned long long n);

__global__ void add_squares(unsigned count, unsigned long long *sum) {
    unsigned n = blockIdx.x * blockDim.x + threadIdx.x + 1;
    if (n <= count) atomicAdd(sum, square(n));
}

// Returns CUDA's error, or null.
const char *sum_of_squares(unsigned count, unsigned long long *sum) {
    unsigned long long *on_gpu = nullptr;
    cudaError_t status = cudaMalloc(&on_gpu, sizeof *sum);
    if (!status) status = cudaMemset(on_gpu, 0, sizeof *sum);
    if (!status) {
        add_squares<<<count / 256 + 1, 256>>>(count, on_gpu);
        status = cudaGetLastError();
    }
    if (!status) status = cudaMemcpy(sum, on_gpu, sizeof *sum, cudaMemcpyDeviceToHost);
    cudaFree(on_gpu);
    return status ? cudaGetErrorString(status) : nullptr;
}
