# yaml-language-server: $schema=../docs/recipe.schema.json
# A CMake project: a library with device code in two files, and a program that tests it.
name: cmake
source: cmake
packages: [cmake]

matrix:
  cuda: [12.4, 12.9, 13.2]
  runtime: [Static, Shared]
  separable: [ON, OFF]

steps:
  - name: configure
    run: >
      cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_CUDA_ARCHITECTURES="75;80;90"
      -DCMAKE_CUDA_RUNTIME_LIBRARY=$RUNTIME -DCMAKE_CUDA_SEPARABLE_COMPILATION=$SEPARABLE
  - name: build
    run: cmake --build build --parallel $JOBS
    artifacts: [build/check_sum]
  - name: load
    run: ldd build/check_sum
    check: {lacks: not found}
  - name: test
    run: ctest --test-dir build --output-on-failure --no-tests=error
    gpu: true
    timeout: 2m

known-failures:
  - when: {separable: OFF}
    step: build
    matches: Unresolved extern function
    reason: a kernel calls a device function of another file, which takes relocatable device code
  - when: {runtime: Shared}
    step: load
    matches: libcudart.* not found
    reason: CMake adds no rpath for a folder that nvcc searches by itself
