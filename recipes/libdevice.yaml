# yaml-language-server: $schema=../docs/recipe.schema.json
# "nvcc fatal: Path to libdevice library not specified": a toolkit lies in a distribution's
# folders, and a second nvcc, cut off from its nvcc.profile, comes before it on PATH.
#
# Those words are from CUDA 9 and before. Today's nvcc fails for the same reason in other words:
# it does not find cuda_runtime.h, or, when given the headers, its own programs.
name: libdevice
source: libdevice
extra-toolkits: {OTHER_CUDA_HOME: 12.4}

matrix:
  cuda: [12.9, 13.2]
  search-path:
    shadowed: /work/usr/bin:/usr/bin:/bin
    appended: /work/usr/bin:/usr/bin:/bin:/work/usr/lib/cuda/bin
    first: /work/usr/lib/cuda/bin:/work/usr/bin:/usr/bin:/bin
  env:
    clean: {CUDA_HOME: null}
    cuda-home: {CUDA_HOME: /work/usr/lib/cuda}
    loader-path: {CUDA_HOME: /work/usr/lib/cuda, LD_LIBRARY_PATH: /work/usr/lib/cuda/lib64}
  nvccflags:
    plain: ""
    with-headers: -I/work/usr/lib/cuda/include

steps:
  - name: install
    sees: []
    run: ./install.sh
  - name: compile
    env: {PATH: $SEARCH_PATH}
    run: |
      echo "$(command -v nvcc) is $(nvcc --version | grep -o 'release [0-9.]*')"
      nvcc $NVCCFLAGS sine.cu -o sine

known-failures:
  - when: {search-path: [shadowed, appended], nvccflags: plain}
    step: compile
    matches: "cuda_runtime.h: No such file or directory"
    reason: nvcc finds its toolkit through the nvcc.profile beside it, and through no variable
  - when: {search-path: [shadowed, appended], nvccflags: with-headers}
    step: compile
    matches: "(cicc|cudafe\\+\\+): (command )?not found"
    reason: the headers were only the first thing that the missing nvcc.profile would have given
