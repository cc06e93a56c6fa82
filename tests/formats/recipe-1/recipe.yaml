format: 1
name: sample
source:
  - src
  - url: mirror://debian/pool/main/p/papi/papi_7.2.0.orig.tar.gz
    sha256: f806e77e8cd08a0d3e4c002d8a8d3fefc64840ff663c2ac46bd66398c779c6db
    into: papi
toolkits: slim
setup: bare
components: [nvml]
packages: [bc]
extra-toolkits: {OTHER_CUDA_HOME: 12.2}
env: {GREETING: hello}
targets: [{gpu: A100, driver: 535}]

matrix:
  rows:
    oldest: {cuda: 12.4, gcc: 11}
    newest: {cuda: latest}
  ldflags:
    plain: ""
    driver: -lcuda
  env:
    clean: {LANG: null}
  exclude:
    - {cuda: ">=13", ldflags: plain}

steps:
  - name: compile
    sees: []
    run: nvcc -c main.cu; echo $GREETING > greeting; date +%N > stamp
    artifacts: [greeting, stamp]
  - name: link
    dir: .
    env: {LIBS: "${LDFLAGS:-}"}
    run: nvcc main.o $LIBS && echo linked
    check: {contains: linked, lacks: warning, matches: ^link}
  - name: run
    when: {ldflags: driver}
    run: ./a.out
    gpu: true
    profiling: false
    may-fall-back: false
    network: false
    timeout: 2m

known-failures:
  - when: {ldflags: plain}
    step: link
    matches: cuInit
    reason: cuInit is in libcuda
