#include "grid.cuh"
int main() { return cudaGridFor(0).x; }
