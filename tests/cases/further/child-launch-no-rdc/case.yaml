summary: "A kernel launches another kernel, and the build lacks -rdc=true."
phase: compile
kinds: [compile-flags]
toolchain: {cuda: '12.9'}
