summary: "g++ is told to link NVRTC but not where the toolkit's libraries are."
phase: link
kinds: [link-flags, environment]
toolchain: {cuda: '13.2', components: [nvrtc]}
