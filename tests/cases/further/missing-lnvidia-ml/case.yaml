summary: "A program calls NVML and is linked without it."
phase: link
kinds: [link-flags]
toolchain: {cuda: '12.4', components: [nvml]}
