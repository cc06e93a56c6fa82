summary: "The source includes cuda_fp4.h, which first shipped in CUDA 12.8."
phase: compile
kinds: [toolkit]
toolchain: {cuda: '12.4'}
