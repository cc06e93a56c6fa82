summary: "TMPDIR names a scratch folder that does not exist, so nvcc cannot write its intermediate files."
phase: compile
kinds: [environment]
toolchain: {cuda: '12.9'}
