summary: "CMake applies an nvcc option to every language, so the C++ compiler gets it too."
phase: compile
kinds: [compile-flags]
toolchain: {cuda: '12.9', packages: [cmake]}
