"""Reference data on CUDA's API, GPUs, error codes and packages, and the diagnosis rules."""
