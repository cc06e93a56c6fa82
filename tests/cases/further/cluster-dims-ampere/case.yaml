summary: "A kernel declares thread-block clusters, which need sm_90, and is built for sm_86."
phase: compile
kinds: [architecture]
toolchain: {cuda: '12.9'}
