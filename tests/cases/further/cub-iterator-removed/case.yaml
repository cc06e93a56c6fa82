summary: "The source uses cub::TransformInputIterator, which CCCL 3 in CUDA 13 removed."
phase: compile
kinds: [toolkit]
toolchain: {cuda: '13.2'}
