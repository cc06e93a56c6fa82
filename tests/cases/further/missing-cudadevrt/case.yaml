summary: "A program with dynamic parallelism is linked by g++ without libcudadevrt."
phase: link
kinds: [link-flags]
toolchain: {cuda: '12.9'}
