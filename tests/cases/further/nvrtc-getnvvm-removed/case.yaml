summary: "A JIT calls nvrtcGetNVVMSize, which CUDA 13 removed in favour of the LTO IR calls."
phase: compile
kinds: [toolkit]
toolchain: {cuda: '13.2', components: [nvrtc]}
