summary: "A kernel calls a constexpr host function without --expt-relaxed-constexpr."
phase: compile
kinds: [compile-flags]
toolchain: {cuda: '12.9'}
