summary: "cudaStreamSynchronize is misspelt."
phase: compile
kinds: [project]
toolchain: {cuda: '13.2'}
