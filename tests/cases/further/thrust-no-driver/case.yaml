summary: "Thrust throws on its first allocation because the machine has no NVIDIA driver."
phase: run
kinds: [driver]
toolchain: {cuda: '12.9'}
