summary: "Inline cp.async needs sm_80, and the build targets Turing."
phase: compile
kinds: [architecture]
toolchain: {cuda: '13.2'}
