summary: "The source uses the driver's green contexts, which arrived in CUDA 12.4."
phase: compile
kinds: [toolkit]
toolchain: {cuda: '12.2'}
