# yaml-language-server: $schema=../docs/recipe.schema.json
# A CUDA mex that links and then does not load. Which link line and which environment make it
# load, also through a launcher that resets the environment, as MATLAB's does?
# GNU Octave stands in for MATLAB: see docs/matlab.md for the real one.
name: knn-mex
source: knn-mex
packages: [octave-dev]

matrix:
  cuda: [12.9, 13.2]
  ldflags:
    none: ""
    shared: -lcudart
    rpath: -lcudart -Wl,-rpath,$CUDA_HOME/lib64
    static: -lcudart_static -ldl -lrt -lpthread
  env:
    clean: {CUDA_HOME: null}
    cuda-home: {}
    set-inside: {SET_INSIDE: $CUDA_HOME/lib64}  # the loader's path, once Octave is running
    loader-path: {LD_LIBRARY_PATH: $CUDA_HOME/lib64}
  launcher:
    resetting: ./launcher.sh
    direct: octave-cli

steps:
  - name: compile
    sees: []
    run: nvcc -arch=all-major -Xcompiler -fPIC $(mkoctfile -p INCFLAGS) -c knn.cu

  - name: link
    sees: [ldflags]
    # mkoctfile would take $LDFLAGS from the environment, and put it before the object.
    run: env -u LDFLAGS mkoctfile --mex knn.o -L$CUDA_HOME/lib64 $LDFLAGS
    artifacts: [knn.mex]

  # Octave exits with 1 both when a mex does not load and when there is no GPU. This needs none.
  - name: load
    run: $LAUNCHER --norc --no-history load_only.m "$SET_INSIDE"
    check: {contains: the mex loaded}

  - name: search
    run: $LAUNCHER --norc --no-history check_neighbours.m
    gpu: true
    timeout: 2m
    check: {contains: neighbours match}

known-failures:
  - when: {ldflags: none}
    step: load
    matches: "undefined symbol: (__)?cuda"
    reason: a shared object links with symbols missing, so the CUDA runtime is missed only at load
  - when: {ldflags: shared, env: [clean, cuda-home, set-inside]}
    step: load
    matches: "libcudart.so.\\d+: cannot open shared object file"
    reason: the loader ignores CUDA_HOME, and reads LD_LIBRARY_PATH only as a process starts
  - when: {ldflags: shared, env: loader-path, launcher: resetting}
    step: load
    matches: "libcudart.so.\\d+: cannot open shared object file"
    reason: the launcher replaces LD_LIBRARY_PATH
