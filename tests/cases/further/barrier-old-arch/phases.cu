#include <cuda/barrier>
__global__ void meet(cuda::barrier<cuda::thread_scope_block> *b) { b->arrive_and_wait(); }
