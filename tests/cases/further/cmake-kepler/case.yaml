summary: "The CMake project lists Kepler among its architectures, so the compiler check fails on CUDA 12."
phase: configure
kinds: [architecture, toolkit]
toolchain: {cuda: '12.9', packages: [cmake]}
