summary: "CUDA_PATH still names a toolkit that has been uninstalled."
phase: compile
kinds: [environment]
toolchain: {cuda: '12.9'}
