# Which nvcc runs.

format: 1
rules:

- name: nvcc-without-profile
  match: '(<command.line>(:\d+)*|cc1plus): fatal error: ''?cuda_runtime\.h|\b(cicc|cudafe\+\+|ptxas|fatbinary|nvlink): (command )?not found|Path to libdevice library not specified|/bin/crt/link\.stub: No such file'
  phase: compile
  ask: stray-nvcc
- name: nvcc-not-found
  traits: lacks-nvcc names-the-nvcc
  match: '\bnvcc''?: (([Cc]ommand )?not found|No such file)|[Cc]ommand ''nvcc'' not found|''nvcc'' is not recognized|No such file or directory: ''[^'']*nvcc''|command not found: nvcc'
  unless: '^nvcc fatal'  # then the build has found it after all
  kind: environment
  phase: compile
  cause: nvcc is not on PATH, or not where the build expects it
  advice: Install the CUDA toolkit if it is not there. Put its bin folder (usually /usr/local/cuda/bin) on PATH, and set CUDA_HOME or CUDA_PATH to the folder above.
  fix: own-nvcc
- name: no-temporary-folder
  traits: lacks-tmpdir
  match: 'Could not open output file ''?\S*tmpxft|Cannot create temporary file in'
  kind: environment
  phase: compile
  cause: the compiler cannot write its temporary files
  advice: Set TMPDIR to a folder that exists, and that has room.
  fix: set TMPDIR=/tmp
  windows: Set TEMP and TMP to a folder that exists and that you may write to, with only ASCII letters and no space in its path, such as C:\Temp.
- name: out-of-resources
  match: 'No space left on device'
  kind: environment
  cause: the disk is full
  advice: Free some space, also in TMPDIR, or run fewer jobs at a time.
- name: build-finds-no-nvcc
  traits: lacks-nvcc
  match: 'No CMAKE_CUDA_COMPILER could be found|Failed to find nvcc|Could not find ''?nvcc|CUDA_TOOLKIT_ROOT_DIR not found|Specify CUDA_TOOLKIT_ROOT_DIR|The CMAKE_CUDA_COMPILER: .*is not a full path|(?<!Error: )(?<!Error\('')CUDA_HOME environment variable is not set|Could not find compiler set in environment variable CUDACXX|Unknown compiler\(s\): \[\[''nvcc|(?i:nvcc (binary |compiler )?(was not|could not be|cannot be|is not) (found|located)|(cannot|can.t|could not|unable to) (find|locate) (the )?(nvcc|CUDA[_ ](HOME|toolkit|compiler|installation|path))|CUDA_HOME (does not exist|is not set|not set|not found)|CUDA (toolkit |compiler )?not found\W*$)|name ''bare_metal_version'''
  kind: environment
  phase: configure
  cause: the build system does not find nvcc
  advice: Install the CUDA toolkit with nvcc, which wheels and runtime images lack. Put its bin folder on PATH, or set CUDA_HOME and CUDACXX (CMAKE_CUDA_COMPILER, CUDA_TOOLKIT_ROOT_DIR); then delete the build folder.
  fix: own-nvcc
- name: toolkit-version-refused
  match: 'Could NOT find CUDA(Toolkit)?: Found unsuitable version "(?P<found>[\d.]+)", but required is ?(?P<how>exact|at ?least)[^(]*?"(?P<wanted>[\d.]+)"'
  kind: toolkit
  phase: configure
  cause: the build asks for CUDA {wanted} ({how}), and finds {found}
  advice: Install a toolkit of that version, name it in CUDA_TOOLKIT_ROOT_DIR or CUDAToolkit_ROOT, and delete CMakeCache.txt. If the call stack shows a library such as OpenCVConfig.cmake, that was built with the other version, so you can rebuild it with this toolkit instead.
  fix: cuda newer | cuda older
- name: toolkit-not-found
  match: 'CMake Error.*Could NOT find CUDA(Toolkit)?\b|^CUDA_(CUDART_LIBRARY|TOOLKIT_INCLUDE) \(ADVANCED\)'
  kind: environment
  phase: configure
  cause: CMake does not find a whole CUDA toolkit
  advice: Install the CUDA toolkit, name its folder in CUDAToolkit_ROOT (for the old FindCUDA, CUDA_TOOLKIT_ROOT_DIR), put its bin folder with nvcc on PATH, and delete CMakeCache.txt.
  fix: own-nvcc | set CUDAToolkit_ROOT=$CUDA_HOME
- name: torch-other-cuda
  match: 'detected CUDA version \((?P<found>[\d.]+)\) mismatches the version that was used to compile|detected CUDA version \(%s\) mismatches the version.*''(?P<found2>[\d.]+)'', ''[\d.]+''\)'
  kind: toolkit
  phase: configure
  cause: nvcc is of CUDA {found}, and PyTorch was built with another major version
  advice: Point CUDA_HOME at the matching toolkit, which `torch.version.cuda` names, or install the PyTorch that was built for this one ({releases}).
  fix: pip torch for-cuda
- name: torch-has-no-cuda-home
  traits: lacks-nvcc
  match: 'Error: CUDA_HOME environment variable is not set'
  kind: environment
  phase: configure
  cause: PyTorch finds no toolkit. Either there is no nvcc, or PyTorch is a CPU-only build, which says this even where CUDA_HOME is set
  advice: If `torch.version.cuda` is None, install a CUDA build of PyTorch. Otherwise install the CUDA toolkit with nvcc, which wheels and runtime images lack, and set CUDA_HOME to its folder.
  fix: pip torch for-cuda | own-nvcc
- name: headers-of-another-toolkit
  match: 'CUDA compiler and CUDA toolkit headers are incompatible|macro "__cudaLaunch" (passed|requires)|''__cudaLaunch\w*'' was not declared|identifier "__cudaDeviceSynchronizeDeprecationAvoidance"'
  kind: environment
  phase: compile
  cause: nvcc is given the headers of another toolkit
  advice: Take the other toolkit out of -I, CPATH and CPLUS_INCLUDE_PATH.
  fix: unmix | include $CUDA_HOME/include
- name: device-code-of-newer-toolkit
  match: 'nvlink (fatal|error)\s*: .*(newer than toolkit|ABI version .* incompatible|Incompatible .*version|Uncompress failed|unexpected reloc)'
  kind: environment
  phase: link
  cause: nvlink is given device code of a newer toolkit than its own
  advice: Take the other toolkit out of -L and LIBRARY_PATH, and rebuild every object with one nvcc.
  fix: search $CUDA_HOME/lib64 | unmix | cuda newer
- name: ptx-of-another-toolkit
  match: '^ptxas \S*tmpxft\S+, line \d+; (error|fatal)\s*: (Call has wrong number of parameters|Unknown (modifier|symbol)|Parsing error|Arguments mismatch)'
  kind: toolkit
  phase: compile
  guess: true
  cause: ptxas refuses the PTX that nvcc has just written, so the parts of two toolkits are mixed, or inline PTX is of a newer CUDA
  advice: Check with `which nvcc ptxas` that both are of one toolkit. If they are, use a newer CUDA.
  fix: own-nvcc | cuda newer
- name: newer-ptx
  match: 'Unsupported \.version (?P<ptx>\d+\.\d+); current version is ''(?P<known>\d+\.\d+)'''
  phase: compile
  ask: newer-ptx
