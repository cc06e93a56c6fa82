# PyTorch's extensions and other Python builds, and the frameworks at run time.

format: 1
rules:

- name: cuda-home-is-a-list
  match: '(?<![\w/.]):/\S*/bin/nvcc|(?<![\w/.-])/[\w./-]+:/[\w./:-]+/bin/nvcc'
  also: '(?i)not found|No such file|error|FAILED'
  kind: environment
  cause: CUDA_HOME has a colon, as if it were a list like PATH
  advice: Set CUDA_HOME to one folder, as in `export CUDA_HOME=/usr/local/cuda`.
  fix: own-nvcc
- name: torch-no-architecture-list
  match: '^IndexError: list index out of range'
  also: '_get_cuda_arch_flags|arch_list\[-1\]'
  kind: architecture
  phase: configure
  cause: PyTorch sees no GPU from which to take the architecture, and TORCH_CUDA_ARCH_LIST is not set
  advice: Set it, as in TORCH_CUDA_ARCH_LIST="8.0;9.0".
  fix: set TORCH_CUDA_ARCH_LIST=8.0
- name: torch-unknown-architecture
  match: 'Unknown CUDA arch \((?P<architecture>[^){]*)\)|Unknown CUDA Architecture Name (?P<architecture2>\S+)'
  kind: architecture
  phase: configure
  cause: this PyTorch, or the build's CMake script, does not know the architecture `{architecture}`
  advice: Set TORCH_CUDA_ARCH_LIST to ones that it knows, such as "8.0+PTX", or use a newer PyTorch for a newer GPU.
  fix: set TORCH_CUDA_ARCH_LIST=8.0+PTX | pip torch newer
- name: build-isolation
  match: '^ModuleNotFoundError: No module named ''(?P<module>torch|packaging|numpy|wheel|Cython)'''
  also: '(?i)Getting requirements to build|pip-build-env|get_requires_for_build|Preparing metadata|egg_info|Failed to build|build_wheel'
  kind: environment
  phase: configure
  cause: setup.py imports {module}, which pip's isolated build environment does not have
  advice: Run `pip install {module}` first, and then build with --no-build-isolation.
  fix: set PIP_NO_BUILD_ISOLATION=0
- name: torch-cpu-only
  match: 'Torch not compiled with CUDA enabled|PyTorch is not linked with support for cuda|cuda/impl/cuda_cmake_macros\.h|no attribute ''_cuda_(setDevice|getDeviceCount)''|cannot find -l(c10_cuda|torch_cuda)'
  kind: environment
  cause: the installed PyTorch is a CPU-only build
  advice: Reinstall PyTorch in a CUDA build, from the index URL for your CUDA version. `torch.version.cuda` is None in a CPU one. With no NVIDIA GPU, as on a Mac, choose the device cpu or mps in the code.
  fix: pip torch for-cuda
  windows: On Windows, a plain `pip install torch` gives a CPU-only build. Uninstall it, and reinstall PyTorch in a CUDA build, with the --index-url that its site gives for your CUDA (it ends in cu128 or the like). `torch.version.cuda` is None in a CPU one.
- name: extension-built-without-cuda
  match: '(?i)n[o'']t (been )?compiled with (GPU|CUDA)\b|is not compiled with GPU|implementation for device cuda:\d not found|compiled without (GPU|CUDA) support|''(?!aten|quantized|torchvision)\w+::\S+ with arguments from the ''CUDA'' backend|built without CUDA|CUDA extension (is )?not installed|wasn''t build with CUDA support|Specified provider ''CUDAExecutionProvider'' is not in available|module ''faiss'' has no attribute ''\w*Gpu'
  warnings: true
  kind: environment
  cause: the package was built without its CUDA code, as happens where the build sees no GPU or no nvcc
  advice: Remove it and install its GPU build (such as onnxruntime-gpu alone), or its CUDA wheel for this PyTorch version. Or rebuild it with nvcc on PATH and its CUDA option on, after deleting its build folder; a PyTorch extension takes FORCE_CUDA=1, CUDA_HOME and TORCH_CUDA_ARCH_LIST, and llama.cpp -DGGML_CUDA=on.
  fix: set FORCE_CUDA=1
  unless: throw_no_?(cuda|gpu)|No CUDA support\)|bitsandbytes was compiled without
- name: torch-minor-mismatch
  match: '(?i)being compiled with a version of Cuda that does not match|Installed CUDA version [\d.]+ does not match the version torch|compiled with different CUDA (major )?versions'
  kind: toolkit
  cause: the toolkit, PyTorch and the extension are not all of the same CUDA version
  advice: Point CUDA_HOME at the toolkit that `torch.version.cuda` names, or install the PyTorch and extensions that match this nvcc.
  fix: pip torch for-cuda
- name: torch-compiler-refused
  match: 'current installed version of \S+ \(\S+\) is (greater than the maximum|less than the minimum)|build PyTorch with a too old version of GCC'
  kind: host-compiler
  cause: PyTorch refuses this version of the host compiler for this CUDA
  advice: Set CC and CXX to a gcc in the range that it names, or use a newer CUDA.
  fix: compiler older | compiler newer
- name: torch-needs-newer-standard
  match: '#error (-- )?"?(C\+\+(?P<standard>\d\d) or later compatible compiler is required|You need C\+\+(?P<standard2>\d\d))'
  kind: compile-flags
  phase: compile
  cause: this PyTorch's headers need C++{standard}, and the extension asks for an older standard
  advice: Change its flag to -std=c++{standard} in setup.py, or use an older PyTorch.
  fix: compile -std=c++{standard} | pip torch older
- name: extension-not-built
  match: '(No module named|cannot import name) ''([\w.]+\.)?(?P<name>_?C|_C\w+|_ext|\w+_(cuda|gpu|C|ext|kernels?|backend)(\.\w+)?)''|CUDA extension is (\w+ )?required|name ''_C'' is not defined|torch_extensions/\S+\.so: cannot open shared object|has no attribute ''ds_opt_\w+''|Unable to JIT load the \w+ op'
  kind: environment
  weak: true
  cause: the package's compiled extension is not there, since its build failed or was skipped, or the source folder is imported in its place
  advice: Rebuild and reinstall it with `pip install -v --no-build-isolation .`, with CUDA_HOME set, and read the first error. Run Python from outside the source folder.
- name: torchvision-mismatch
  match: 'operator torchvision::nms does not exist|Couldn''t load custom C\+\+ ops|xFormers can''t load C\+\+/CUDA extensions|xFormers was built for'
  warnings: true
  kind: environment
  cause: the extension is of another PyTorch version or CUDA build than the installed one
  advice: Reinstall both in versions that match, from the same index URL.
- name: cudnn-version-mismatch
  match: '(?i)Loaded runtime CuDNN library: \S+.* but source was compiled with|cuDNN .{0,40}versions? (incompatibility|mismatch)|Unable to load any of \{(lib)?cudnn|Outdated cuDNN installation'
  kind: environment
  phase: load
  cause: the cuDNN that loads is missing a part, or is not the cuDNN version that the package was built for
  advice: Install the cuDNN version that it names (from 8 on, the wheel nvidia-cudnn-cu12 or nvidia-cudnn-cu11, pinned to that version), and take every other cuDNN off LD_LIBRARY_PATH.
- name: xla-needs-toolkit
  match: '(?i)ptxas not found|Couldn''t (invoke|find a suitable version of|get) ptxas|libdevice not found|Can''t find libdevice|Failed to launch ptxas|No PTX compilation provider'
  warnings: true
  kind: environment
  phase: run
  cause: XLA compiles kernels at run time, and does not find the toolkit's ptxas or libdevice
  advice: Install nvcc (the package cuda-nvcc), put it on PATH, and set XLA_FLAGS=--xla_gpu_cuda_data_dir to the folder that has nvvm/libdevice.
- name: ptxas-too-old-for-gpu
  match: '(?i)ptxas too old|ptxas does not support CC|Please use newer ptxas|is not a recognized processor for this target'
  kind: toolkit
  phase: run
  cause: the compiler that the package uses at run time is too old for this GPU
  advice: Upgrade the package to a build for a newer CUDA, or put a newer ptxas first on PATH (for Triton, TRITON_PTXAS_PATH).
- name: jax-without-cuda
  match: 'a CUDA-enabled jaxlib is not installed|No GPU/TPU found, falling back|Unknown backend:? ''?(gpu|cuda)|Backend ''cuda'' is not in the list|Unable to initialize backend ''cuda'''
  warnings: true
  kind: environment
  phase: run
  weak: true
  cause: JAX has no working CUDA plugin, or sees no GPU
  advice: Install the plugin with `pip install -U 'jax[cuda12]'`, in the same version as jax and jaxlib. Check nvidia-smi and CUDA_VISIBLE_DEVICES; a container needs --gpus all. JAX_PLATFORMS=cpu runs without a GPU.
  guess: true
  windows: JAX has no CUDA build for Windows. Run it in WSL 2, and there `pip install -U 'jax[cuda12]'`.
- name: jax-library-too-old
  match: '(?i)Found (?P<library>CUDA|cu\w+) version \d+, but JAX was built against|Outdated (?P<library2>\w+) installation found|Unable to load (?P<library3>cu[A-Z]\w+)\. Is it installed'
  kind: environment
  phase: load
  cause: the {library} that loads is missing, or older than the one that JAX was built against
  advice: Unset LD_LIBRARY_PATH, so that pip's NVIDIA wheels load, and upgrade them with `pip install -U 'jax[cuda12]'`.
- name: bitsandbytes-setup
  match: 'CUDA Setup failed despite|bitsandbytes was compiled without|CUDA SETUP: (Problem|Setup Failed|CUDA detection failed)|libbitsandbytes_(cpu|cuda\w*)\.so.*(undefined symbol|not found|cannot open)|CUDA binary (not found )?at .*libbitsandbytes|Required library version not found: libbitsandbytes'
  kind: environment
  phase: load
  weak: true
  cause: bitsandbytes does not find the CUDA runtime, or has no binary for this CUDA version
  advice: Upgrade bitsandbytes (`pip install -U bitsandbytes`; from source it needs CMake with -DCOMPUTE_BACKEND=cuda first), and put the folder of libcudart.so on LD_LIBRARY_PATH. `python -m bitsandbytes` shows what it finds, and BNB_CUDA_VERSION chooses its binary.
  windows: Run `pip install -U bitsandbytes`, since releases before 0.43 have no build for Windows, and remove any fork of it. It needs a CUDA build of PyTorch; `python -m bitsandbytes` shows what it finds. If nothing needs it, uninstall it.
  warnings: true
- name: onnxruntime-provider
  match: 'Failed to create (CUDA|Tensorrt)ExecutionProvider|LoadLibrary failed with error 12[67].*onnxruntime_providers|CUDA_PATH is set but CUDA wasn'
  warnings: true
  kind: environment
  weak: true
  cause: ONNX Runtime cannot load the CUDA, cuDNN or TensorRT version that it was built for
  advice: Install the CUDA and cuDNN that this onnxruntime-gpu was built for, or the release for those that are here ({releases}). Put their folders on the loader's path, or call onnxruntime.preload_dlls() or import torch first. Windows searches PATH, and also needs the latest Visual C++ Redistributable.
- name: triton-compile-failed
  match: '^(RuntimeError: PassManager::run failed|IndexError: map::at|\S*(CompilationError|OutOfResources|PTXASError)\b|LLVM ERROR: )'
  also: '(?i)triton'
  kind: architecture
  phase: run
  guess: true
  cause: Triton cannot compile this kernel for this GPU, which may lack bf16, fp8 or enough shared memory for it
  advice: Check the GPU's compute capability (bf16 takes Ampere), use float16 or smaller blocks, and install the Triton version that this PyTorch and package name.
- name: tensor-on-another-device
  match: 'Expected all tensors to be on the same device|cannot be accessed from Triton \(cpu tensor|must be (a CUDA tensor|on CUDA)|on different devices|[Dd]evice ?[Mm]ismatch\w* (in|\{)|Expected \S+\.is_cuda\(\) to be true|Input type \(\S+\) and weight type \(\S+\) should be the same|can''t convert cuda:\d+ device type tensor|Expected (object|tensor).{0,60}(device type|backend) (?i:cuda|cpu)|should be either on cpu or on the same device|expected scalar type (Half|Float|BFloat16) but found'
  kind: project
  phase: run
  cause: a tensor is on another device, or of another type, than the rest
  advice: Move the model and its inputs to the same device and type with .to(), call .cpu() before .numpy(), and check device_map. CUDA_VISIBLE_DEVICES=0 rules out a second GPU. If the code is a package's, upgrade it, or switch its CPU offloading off.
