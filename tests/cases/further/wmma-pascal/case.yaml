summary: "Tensor-core fragments are compiled for a list of targets that includes Pascal."
phase: compile
kinds: [architecture]
toolchain: {cuda: '12.9'}
