summary: "The project declares its own cudaCheckLaunch helper and never defines it."
phase: link
kinds: [project]
toolchain: {cuda: '12.9'}
