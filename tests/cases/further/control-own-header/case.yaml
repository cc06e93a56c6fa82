summary: "The project includes its own cuda_buffers.h, which was never added to the sources."
phase: compile
kinds: [project]
toolchain: {cuda: '12.9'}
