void cudaCheckLaunch(const char *what);
__global__ void tick() {}
int main() { tick<<<1, 1>>>(); cudaCheckLaunch("tick"); }
