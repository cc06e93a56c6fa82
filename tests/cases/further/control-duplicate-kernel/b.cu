#include "grid.cuh"
unsigned blocks(int n) { return cudaGridFor(n).x; }
