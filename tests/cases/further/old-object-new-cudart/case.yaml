summary: "LIBRARY_PATH leads the linker to CUDA 13's runtime for an object built by CUDA 12."
phase: link
kinds: [environment, link-flags, toolkit]
toolchain: {cuda: '12.9', extra-toolkits: {OTHER_CUDA_HOME: '13.2'}}
