summary: "__dp4a needs sm_61, and with no -arch flag CUDA 12 compiles for sm_52."
phase: compile
kinds: [architecture]
toolchain: {cuda: '12.9'}
