summary: "Old code calls cudaThreadSynchronize and cudaThreadExit, which CUDA 13 removed."
phase: compile
kinds: [toolkit]
toolchain: {cuda: '13.2'}
