summary: "cudaGraphGetEdges is called without the edge-data argument that CUDA 13 added."
phase: compile
kinds: [toolkit]
toolchain: {cuda: '13.2'}
