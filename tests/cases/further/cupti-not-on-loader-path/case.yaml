summary: "The program links CUPTI, whose directory the loader is not told about."
phase: load
kinds: [environment, link-flags]
toolchain: {cuda: '13.2', components: [cupti]}
