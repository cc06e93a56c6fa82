// y = a * x + y on the GPU, checked against the same sum on the CPU.
#include <cstdio>
#include <cstdlib>
#include <vector>

static void check(cudaError_t status, const char *what) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "error: %s: %s (%d)\n", what, cudaGetErrorString(status), status);
    std::exit(1);
}

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

int main() {
    // Small whole numbers are exact in a float, so the comparison needs no tolerance.
    const int n = 100000;
    const size_t bytes = n * sizeof(float);
    std::vector<float> x(n), y(n), result(n);
    for (int i = 0; i < n; i++) x[i] = i % 1000 + 1, y[i] = i % 7;

    float *device_x, *device_y;
    check(cudaMalloc(&device_x, bytes), "cudaMalloc");
    check(cudaMalloc(&device_y, bytes), "cudaMalloc");
    check(cudaMemcpy(device_x, x.data(), bytes, cudaMemcpyHostToDevice), "copy in");
    check(cudaMemcpy(device_y, y.data(), bytes, cudaMemcpyHostToDevice), "copy in");
    saxpy<<<(n + 255) / 256, 256>>>(n, 3.0f, device_x, device_y);
    check(cudaGetLastError(), "launch");
    check(cudaMemcpy(result.data(), device_y, bytes, cudaMemcpyDeviceToHost), "copy out");

    for (int i = 0; i < n; i++) {
        if (result[i] != 3.0f * x[i] + y[i]) {
            std::fprintf(stderr, "error: y[%d] is %g, not %g\n", i, result[i], 3.0f * x[i] + y[i]);
            return 1;
        }
    }
    std::printf("all %d values are right\n", n);
}
