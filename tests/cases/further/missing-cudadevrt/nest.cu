__global__ void inner(int *v) { *v = 1; }
__global__ void outer(int *v) { inner<<<1, 1>>>(v); }
int main() { outer<<<1, 1>>>(nullptr); }
