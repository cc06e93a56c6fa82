summary: "A functor derives from thrust::unary_function, which CUDA 13's Thrust no longer has."
phase: compile
kinds: [toolkit]
toolchain: {cuda: '13.2'}
