summary: "The Makefile names a host compiler that is not installed."
phase: compile
kinds: [host-compiler, environment]
toolchain: {cuda: '12.9'}
