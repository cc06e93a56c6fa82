summary: "A C program links an nvcc object with gcc, leaving out the C++ runtime."
phase: link
kinds: [link-flags]
toolchain: {cuda: '12.9'}
