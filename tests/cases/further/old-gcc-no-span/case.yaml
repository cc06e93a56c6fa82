summary: "The build asks for C++20, which nvcc ignores with gcc 9 as the host compiler."
phase: compile
kinds: [host-compiler]
toolchain: {cuda: '12.4', gcc: '9'}
