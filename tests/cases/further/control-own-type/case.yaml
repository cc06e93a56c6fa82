summary: "The project uses its own cudaTimer_t before declaring it."
phase: compile
kinds: [project]
toolchain: {cuda: '13.2'}
