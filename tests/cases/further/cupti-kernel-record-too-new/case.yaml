summary: "A tracer reads CUpti_ActivityKernel10 records, which CUPTI gained in CUDA 13."
phase: compile
kinds: [toolkit]
toolchain: {cuda: '12.9', components: [cupti]}
