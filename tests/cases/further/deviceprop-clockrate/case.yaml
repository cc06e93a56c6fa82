summary: "A device report reads cudaDeviceProp's clock fields, which CUDA 13 removed."
phase: compile
kinds: [toolkit]
toolchain: {cuda: '13.2'}
