# yaml-language-server: $schema=../docs/recipe.schema.json
# Unmodified PAPI with its CUDA component. Which link line does a program that uses it need, and
# does LD_LIBRARY_PATH help?
name: papi
source:
  - url:
      - mirror://debian/pool/main/p/papi/papi_7.2.0.orig.tar.gz
      - https://github.com/icl-utk-edu/papi/archive/refs/tags/papi-7-2-0-t.tar.gz
    sha256: f806e77e8cd08a0d3e4c002d8a8d3fefc64840ff663c2ac46bd66398c779c6db
  - {path: papi, into: src/components/cuda/tests}
components: [cupti]
compiler-cache: true  # most of PAPI reads no file of the toolkit
env:
  PAPI_CUDA_ROOT: $CUDA_HOME

matrix:
  # 13.2.0 is the last release with the broken CUPTI header below. Try --set cuda=latest too.
  cuda: {12.4: 12.4, 12.9: 12.9, 13.2: 13.2.0}
  ldflags:
    no-lcuda: -L$CUDA_HOME/lib64 -lcudart -lcupti
    lcuda: -L$CUDA_HOME/lib64 -lcudart -lcupti -lcuda
    stubs-lcuda: -L$CUDA_HOME/lib64 -lcudart -lcupti -L$CUDA_HOME/lib64/stubs -lcuda
  env:
    clean: {}
    loader-path: {LD_LIBRARY_PATH: $CUDA_HOME/lib64:$CUDA_HOME/extras/CUPTI/lib64}
  # To get past that header: --set cflags='-include stdbool.h'
  cflags: {default: null}

steps:
  - name: build
    sees: [cflags]
    dir: src
    run: |
      ./configure --with-components=cuda
      make -j$JOBS -C libpfm4 lib CONFIG_PFMLIB_SHARED=n
      make libpapi.a
      make testlib

  - name: compile
    sees: []
    dir: src/components/cuda/tests
    env: {NVCC_APPEND_FLAGS: -arch=all-major}
    run: make count_warps.o

  # PAPI's own example calls cuCtxCreate in a way that CUDA 13 no longer has.
  - name: example
    when: {cuda: "<13"}
    sees: []
    dir: src/components/cuda/tests
    run: make HelloWorld.o

  - name: link
    dir: src/components/cuda/tests
    run: |
      if [ -f HelloWorld.o ]; then make HelloWorld CUDALIBS="$LDFLAGS"; fi
      g++ count_warps.o ../../../libpapi.a $LDFLAGS -Wl,-rpath,$CUDA_HOME/lib64 -o count_warps

  - name: count
    dir: src/components/cuda/tests
    run: ./count_warps
    gpu: true
    profiling: true
    timeout: 5m
    check: {contains: PAPI counted 512 warps}

known-failures:
  - when: {cuda: ">=13.1,<=13.2.0", cflags: default}
    step: build
    matches: unknown type name .bool.
    reason: a CUPTI header uses bool without including stdbool.h
  - when: {ldflags: no-lcuda}
    step: link
    matches: undefined reference to .cu[A-Z]
    reason: driver API functions such as cuInit are in libcuda
  - when: {ldflags: lcuda}
    step: link
    matches: cannot find -lcuda
    reason: with no driver installed, libcuda.so is only in lib64/stubs
