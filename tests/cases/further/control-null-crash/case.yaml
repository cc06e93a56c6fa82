summary: "The host code writes through a staging pointer that it never allocated."
phase: run
kinds: [project]
toolchain: {cuda: '12.9'}
