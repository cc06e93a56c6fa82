summary: "cudaMemcpy is called without its direction."
phase: compile
kinds: [project]
toolchain: {cuda: '13.2'}
