summary: "Host objects hold the LTO bytecode of one gcc, and nvcc links them with another."
phase: link
kinds: [host-compiler]
toolchain: {cuda: '12.4', gcc: '14'}
