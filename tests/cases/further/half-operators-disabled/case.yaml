summary: "Flags inherited from a framework switch off the half-precision operators that the kernel uses."
phase: compile
kinds: [compile-flags]
toolchain: {cuda: '12.9'}
