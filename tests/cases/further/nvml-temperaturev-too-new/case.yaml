summary: "A monitor calls nvmlDeviceGetTemperatureV, which this toolkit's NVML header does not yet have."
phase: compile
kinds: [toolkit]
toolchain: {cuda: '12.4', components: [nvml]}
