# No faulty kernel may pass in silence. `no-log` is what a driver before 575 gives.
matrix:
  cuda: [12.4, 12.9, 13.2]
  fault: [sound, last-call, block, empty-grid, overrun, talk, endless]
  log: {log: '', no-log: env -u CUDA_LOG_FILE}
  manner: [plain, first-call, stream, cleared, other-error, thread, reset, destroyed, own-context,
           fork, no-handlers, stripped, shared]
  exclude:
    - fault: [empty-grid, overrun, talk, endless]
      manner: &unusual [first-call, stream, cleared, other-error, thread, reset, destroyed,
                        own-context, fork, no-handlers, stripped, shared]
    - {log: log, manner: *unusual}
    - {cuda: 12.4, manner: *unusual}
    - {fault: [talk, endless], cuda: [12.4, 12.9]}
steps:
  - name: build
    sees: []
    run: |
      nvcc -arch=all-major -c quiet.cu
      nvcc quiet.o -L$CUDA_HOME/lib64/stubs -lcuda -o quiet
      nvcc quiet.o -L$CUDA_HOME/lib64/stubs -lcuda -o shared -cudart shared -Xlinker -rpath,$CUDA_HOME/lib64
      strip quiet -o stripped
  - name: run
    gpu: true
    timeout: 1m
    run: |
      [ -x $MANNER ] && program=$MANNER || program=quiet
      $LOG ./$program $FAULT $MANNER
