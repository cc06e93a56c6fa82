summary: "The clang given to nvcc is newer than this toolkit accepts."
phase: compile
kinds: [host-compiler]
toolchain: {cuda: '12.4', clang: '19'}
