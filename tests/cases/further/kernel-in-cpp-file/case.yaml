summary: "Kernel code is in a .cpp file, and nvcc is not given -x cu."
phase: compile
kinds: [compile-flags, project]
toolchain: {cuda: '12.9'}
