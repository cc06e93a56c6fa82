summary: "The compiler check is overridden, and nvcc's front end then cannot parse gcc 14's libstdc++."
phase: compile
kinds: [host-compiler]
toolchain: {cuda: '12.4', gcc: '14'}
