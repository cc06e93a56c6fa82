summary: "The source reads a cudaDeviceProp member under a name that it never had."
phase: compile
kinds: [project]
toolchain: {cuda: '13.2'}
