#include <thrust/device_malloc.h>
int main() { return thrust::device_malloc<int>(16).get() == nullptr; }
