summary: "The CMake project requires a newer toolkit than the one installed."
phase: configure
kinds: [toolkit]
toolchain: {cuda: '12.9', packages: [cmake]}
