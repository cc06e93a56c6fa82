#include "cuda_buffers.h"
void drain(BufferPool &pool) { pool.clear(); }
