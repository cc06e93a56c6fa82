# What CMake, Meson, Bazel, Kokkos, mex and setup.py say in their own words.

format: 1
rules:

- name: compiler-killed
  match: '^FAILED: \[code=137\]|^ptxas fatal\s*: Memory allocation failure|^Killed$|: line \d+: +\d+ Killed\b|\] (Killed|Error 137)|exit (code|status):? 137\b|Killed\s+(\S*/)?(nvcc|cicc|ptxas)|internal compiler error: Killed|cc1plus: out of memory|LLVM ERROR: out of memory|Killed signal terminated program|died due to signal 9|virtual memory exhausted'
  warnings: true
  kind: environment
  cause: a process has run out of memory or was killed, which the kernel nearly always does for lack of memory
  advice: Run fewer jobs at a time (-j2, or MAX_JOBS=2 and NVCC_THREADS=1), build for fewer architectures, or add memory or swap.
  fix: set MAX_JOBS=1
  installers: The host's RAM ran out, not the GPU's, which `dmesg` confirms. Add memory or swap, raise the container's or job's limit, or load a smaller model with fewer workers.
- name: compiler-crashed
  match: '''(cicc|cudafe\+\+|ptxas|nvlink)'' died (due to signal (11|6|4|7)|with status)|Internal Compiler Error|internal compiler error: (?!Killed)|Catastrophic error: Internal|\(\d+\): internal error|\.o\] (Error 139|Segmentation fault)|ptxas fatal\s*: (Internal|\(C7907\))'
  warnings: true
  kind: toolkit
  phase: compile
  cause: the compiler itself crashed, which is a compiler bug, or comes of a host compiler that this nvcc does not support
  advice: Use a newer CUDA toolkit, or an older gcc. Try that file with less optimisation and fewer jobs. If it crashes on every file, reinstall the toolkit.
  fix: cuda newer | cuda older | compiler older
  unless: 'died with status 0xC'  # Windows has its own usual causes
- name: damaged-object
  match: 'file not recognized: ([Ff]ile truncated|[Ff]ile format not recognized)|: (file too short|invalid ELF header)|archive has no index|nvlink fatal\s*: Could not find fatbin in|file format not recognized; treating as linker script'
  kind: environment
  cause: a file is cut short or not of this platform, as after an interrupted build, a full disk or a broken download
  advice: Delete it and rebuild after `make clean`, or reinstall its package. Check the free disk space. If it is a short text file in a repository, run `git lfs pull`.
- name: object-not-built
  match: '\b(g\+\+|gcc|c\+\+|ld)(-\d+)?: (error: |cannot find )(?!crt)(\S*/)?(?P<name>\S+\.o): No such file'
  kind: environment
  phase: link
  weak: true
  guess: true
  cause: an object was never built, so the real error came earlier or was hidden
  advice: Run the nvcc command that should make it by hand, and check the script's paths to nvcc and its host compiler. In a PyTorch extension, delete the build folder, check that ninja works, and undo any edit of cpp_extension.py.
- name: mpi-not-cuda-aware
  match: '(?i)MPI.{0,40}(is not|does not have|isn''t) (GPU|CUDA)-aware|use_gpu_aware_mpi|GTL library is not linked|opal_cuda_support|\b(uct_\w+|ucp_\w+|psm2_mq\w+|mca_btl_\w+)\W'
  also: '(?i)(GPU|CUDA)-aware|use_gpu_aware|GTL library|Signal: Segmentation|(Segmentation|signal 11|Signal code).*invalid permissions'
  kind: environment
  phase: run
  guess: true
  cause: GPU memory is given to an MPI that is not CUDA-aware
  advice: Use a GPU-aware MPI and UCX (configured --with-cuda; see ompi_info), switch that on (PSM2_CUDA=1, MPICH_GPU_SUPPORT_ENABLED=1), or tell the program to do without.
- name: profiler-cannot-start
  match: '^==ERROR== (?!ERR_NVGPUCTRPERM)(?!The application)|(?i:(failed to|could not|unable to|cannot) (load|initiali[sz]e) (lib)?cupti)'
  unless: 'ERR_NVGPUCTRPERM|cuda-13'
  kind: environment
  phase: run
  guess: true
  cause: the profiler cannot start, since libcupti is off the loader's path, its version does not fit the driver or GPU, or another profiler has the counters
  advice: Put extras/CUPTI/lib64 on LD_LIBRARY_PATH. Use the Nsight or CUPTI version that goes with the driver version, stop DCGM, and try as root.
- name: nvcc-fails-identification
  match: '^-- The CUDA compiler identification is unknown|Compiler \S*nvcc can ?not compile programs'
  warnings: true
  also: 'CMake Error|ERROR'
  unless: 'No CMAKE_CUDA_COMPILER|not a full path|_CMAKE_CUDA_WHOLE_FLAG|error: |error --|nvcc fatal|ptxas fatal'
  kind: host-compiler
  phase: configure
  guess: true
  cause: nvcc fails on the build system's first test, most often since the host compiler is too new for it
  advice: Compile an empty .cu file with that nvcc, or read CMakeError.log or meson-log.txt. Choose an older gcc with -ccbin, NVCC_CCBIN or CMAKE_CUDA_HOST_COMPILER, and name the nvcc with CMAKE_CUDA_COMPILER.
  fix: compiler older | own-nvcc
- name: bazel-toolkit-not-found
  match: 'Could not find any (?P<file>\S+) matching version|No library found under: (?P<file2>\S+)|Cannot find cuda (library|toolkit path) (?P<file3>\S+)'
  kind: toolkit
  phase: configure
  cause: the build does not find {file} where it expects it, in the version that it expects
  advice: Install that version, or name its folder in TF_CUDA_PATHS or CUDA_TOOLKIT_PATH, and configure again. If the toolkit has the library under another soname, as every CUDA 11 has libcudart.so.11.0, use a newer version of the project or make a symlink.
  guess: true
- name: mex-compiler-unsupported
  match: '(?i)No supported compiler (or SDK )?was found|Supported compiler not detected|version [\d.]+ of the CUDA toolkit could not be found|MW_ALLOW_ANY_CUDA'
  kind: host-compiler
  phase: configure
  cause: MATLAB finds no supported compiler for this release, or for mexcuda no toolkit of the version that it expects
  advice: Run `mex -setup C++` and `mexcuda -v`, which show what it looks for. Install the C++ compiler and the toolkit that this release lists, and set MW_NVCC_PATH, or else MW_ALLOW_ANY_CUDA=1.
  warnings: true
