summary: "A program linked with the NVML stub starts on a machine with no NVIDIA driver."
phase: load
kinds: [driver, environment]
toolchain: {cuda: '12.4', components: [nvml]}
