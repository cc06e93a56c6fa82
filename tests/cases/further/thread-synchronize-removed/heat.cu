__global__ void relax(float *t) { t[threadIdx.x] *= 0.5f; }
int main() {
  relax<<<1, 64>>>(nullptr);
  cudaThreadSynchronize();
  cudaThreadExit();
}
