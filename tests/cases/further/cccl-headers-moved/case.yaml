summary: "g++ is given only the toolkit's include directory, and CUDA 13 moved libcu++ to include/cccl."
phase: compile
kinds: [toolkit, compile-flags]
toolchain: {cuda: '13.2'}
