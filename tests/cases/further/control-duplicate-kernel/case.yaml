summary: "A helper is defined in a header without inline, and two files include it."
phase: link
kinds: [project]
toolchain: {cuda: '12.9'}
