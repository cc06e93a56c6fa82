summary: "A kernel calls one of the project's functions that lacks __device__."
phase: compile
kinds: [project]
toolchain: {cuda: '12.9'}
