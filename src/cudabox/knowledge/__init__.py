"""What exists where: the index of CUDA, GPUs, statuses and packages, and the data of the rules."""
