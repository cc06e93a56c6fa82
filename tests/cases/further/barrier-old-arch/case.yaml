summary: "libcu++'s barrier needs sm_70, and the build targets sm_60."
phase: compile
kinds: [architecture]
toolchain: {cuda: '12.4'}
