# yaml-language-server: $schema=../docs/recipe.schema.json
# A small kernel that checks its own numbers, across toolkits and GPU architectures.
name: kernel
source: kernel

matrix:
  cuda: [12.4, 12.9, 13.2]
  arch:
    # Machine code for every generation that the toolkit knows.
    all-major: -arch=all-major
    # A list written out for V100 to H100, with PTX for later GPUs, as many projects have.
    with-volta: -gencode=arch=compute_70,code=sm_70 -gencode=arch=compute_75,code=sm_75
      -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=[sm_90,compute_90]

steps:
  - name: compile
    run: nvcc $ARCH saxpy.cu -o saxpy
    artifacts: [saxpy]
  - name: run
    run: ./saxpy
    gpu: true
    timeout: 2m
    check: {contains: all 100000 values are right}

known-failures:
  - when: {cuda: ">=13", arch: with-volta}
    step: compile
    matches: Unsupported gpu architecture
    reason: CUDA 13 dropped Volta
