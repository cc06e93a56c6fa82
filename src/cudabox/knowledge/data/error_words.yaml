
# What the words of an error tell where no rule knows it. All of this is given as a guess.
# The first entry of a table counts that has one of its `signs` in the message, one of `with` there
# too, and one of `beside` anywhere in the log. `{name}` is the first path or quoted word.

# What makes a line an error, though it may not say "error".
marks:
- signs: ['what():', '(0xC0000005)', '(0xC0000409)', Exception code, NVFORTRAN-S-, NVFORTRAN-F-, PGF90-S-, PGF90-F-, NVC++-S-, NVC++-F-, '#assertion', '_ASSERT: ', '_ASSERT(', falling back to CPU, Falling back to CPU, Assertion failed, Assertion Error, 'Check failed: ', nan nan nan, 'loss: nan', loss=nan, not appear to have, '[E] [TRT]', '[TRT] [E]', Invalid MEX-file]

# In lower case. Particular words go before the type of an exception.
errors:
# Fortran
- signs: [at (1), cudafor.mod, '[cudafor]', openacc.mod, cublas.mod, cutensor.mod]
  beside: [cudafor, openacc.mod, cublas.mod, cutensor.mod, ',device', ', device', ',pinned', ', managed', 'attributes(', '<<<', '!$cuf']
  kind: host-compiler
  means: the source is CUDA Fortran or uses its modules, which only nvfortran can compile
  advice: Build with nvfortran of NVIDIA's HPC SDK (FC=nvfortran, with -cuda and -cudalib, also behind mpif90), in an empty build folder.
- signs: [module file, .mod']
  with: [open, corrupt, version, not a gnu, reading]
  kind: environment
  means: a Fortran module is not built yet, is not on the include path, or was built by another compiler
  advice: Build from clean with -j1, and give its folder with -I. Libraries such as MPI, HDF5 and NetCDF must be built with this same Fortran compiler.
- signs: [unknown switch]
  kind: compile-flags
  means: NVIDIA's HPC compiler gets a flag of gcc, or one that this version has dropped
  advice: Remove the flag or add -noswitcherror. -Mcuda is now -cuda, and -ta=tesla is -acc -gpu.
- signs: [nvfortran-s-, nvfortran-f-, pgf90-s-, pgf90-f-, nvc++-s-, nvc++-f-, at (1)]
  kind: project
  means: this compiler refuses the source at the place that it names, as when it lacks a newer feature of the language, or the file is not preprocessed
  advice: Use the compiler and version that the project names, or a newer one, and check -cpp (-Mpreprocess) and the source form. For a loop on the GPU, -Minfo=accel tells why, and a called routine needs `acc routine`. Otherwise rewrite that statement, or apply the project's patch for this compiler.
# Compilers, linkers and build tools
- signs: [can't create, cannot create, cannot open output, could not open output, opening dependency file]
  with: [no such file, output file]
  kind: project
  means: the folder that {name} is to be written to does not exist, or is not writable
  advice: Create that folder with `mkdir -p`, and build again; the build files do not make it.
- signs: [no such file]
  with: [".c:", ".cc:", ".cpp:", ".cu:", ".f90:", ".cxx:", ".cu':"]
  beside: [no input files, c1xx, cc1plus, compilation terminated]
  kind: project
  means: the source file {name} is not in the folder where the compiler runs
  advice: Configure and build in the source folder itself, since a relative path fails in a separate build folder, or copy the file there. If it is nowhere, fetch the submodules.
- signs: [no such file]
  with: ['cc: error', '++: error', 'clang: error']
  kind: compile-flags
  means: the host compiler takes an argument for a file, as when it gets nvcc's flags, a path has a space or a variable is empty
  advice: See the whole command (make V=1, or VERBOSE=1). Compile with nvcc what is meant for it, and check CXX and the build's paths.
- signs: [file format not recognized, file not recognized, file in wrong format, skipping incompatible, file truncated, wrong elf class, invalid elf header, file too short]
  kind: link-flags
  means: '{name} is no library or object for this machine: it is a folder, damaged, a Git LFS pointer, or for another processor'
  advice: See what it is with `file`, and build or fetch it again. A folder needs -L and a library -l, as in -L$CUDA_HOME/lib64 -lcudart.
- signs: [undefined reference, unresolved external, undefined symbol]
  kind: link-flags
  means: no object or library of the link defines {name}
  advice: Add the source file or library that has it to the build, after those that use it, and check that its declaration and extern "C" agree.
- signs: [missing separator]
  kind: project
  means: a recipe line of the makefile starts with spaces and not a tab, or the file is for another make
  advice: Put a tab at the line that it names, and use GNU make.
- signs: [no rule to make target]
  with: [needed by]
  kind: project
  means: the makefile needs {name}, and has no rule that builds it from a source that is there
  advice: Build the main target first. If it is CUDA code, configure with CUDA switched on and nvcc on PATH. Check that the source is there, and that the rule's pattern fits this name.
- signs: [no targets specified, no rule to make target, could not load cache, does not appear to contain]
  kind: environment
  means: the build runs in the wrong folder, or the configure step before it failed
  advice: Run cmake or configure again, mend its first error, and build in the folder that it wrote to.
- signs: [or higher is required, policy cmp, unknown cmake command, unknown arguments, compatibility with cmake, requires the language dialect]
  kind: environment
  means: this CMake is older or newer than the project needs
  advice: Install the version that the project names (`pip install cmake==VERSION`), and configure in an empty build folder. A command that is still unknown comes from a package that was not found.
- signs: [incorrect number of arguments, given no, invalid arguments, requires at least, given arguments, sub-command]
  with: [cmake error]
  kind: environment
  means: a CMake variable at that line is empty, mostly since CUDA, a GPU's architecture or a package was not detected
  advice: See which with `cmake --trace-expand`, set it with -D (such as CMAKE_CUDA_ARCHITECTURES or CMAKE_BUILD_TYPE), and configure in an empty build folder.
# What runs on the GPU
- signs: [not appear to have]
  with: [gpu]
  kind: driver
  means: the installer sees no NVIDIA GPU that this driver version supports
  advice: Check with `lspci | grep -i nvidia`. With no GPU, install only the toolkit (--toolkit), and run on another machine. A GPU that is listed needs a newer driver, or a legacy one.
- signs: [cudamalloc, cumemalloc, cudahostalloc]
  with: &fails [fail, error, 'null']
  kind: environment
  means: an allocation fails, most often since the GPU is out of memory; as the first CUDA call, it also fails where the driver does not work
  advice: See with nvidia-smi that the driver works and what other processes hold, and use a smaller input or batch. `cudaGetErrorString(cudaGetLastError())` there gives the reason.
- signs: [cudasetdevice, cudagetdevice, cuinit, cuctxcreate, cudeviceget, cudamemgetinfo]
  with: *fails
  kind: driver
  means: CUDA does not start, since the driver is missing or older than the program's CUDA, or the GPU with that number is not visible
  advice: Check that nvidia-smi works and shows that CUDA version or a later one, or else update the driver and reboot. Check CUDA_VISIBLE_DEVICES and the device number.
- signs: [tosymbol, fromsymbol, cudabindtexture, cumoduleload, cumodulegetfunction, cudafuncget, cudalaunch, culaunch, cuda call failed, cuda kernel failed, launch failed]
  with: *fails
  kind: architecture
  means: a kernel or device variable cannot be loaded or launched, most often since the code was not built for this GPU's architecture or with this CUDA
  advice: Rebuild from clean with this GPU's compute capability in -arch, -gencode or TORCH_CUDA_ARCH_LIST, and with the CUDA that the driver and the framework have. `cudaGetErrorString(cudaGetLastError())` there gives the reason.
- signs: [cudamemcpy, cumemcpy, synchronize, gpu sync]
  with: *fails
  kind: project
  means: a copy or wait fails, most often since an earlier kernel has crashed, GPU memory ran out, or a pointer or size is wrong
  advice: Run it under compute-sanitizer, or with CUDA_LAUNCH_BLOCKING=1, to find the first failure. Watch the memory with nvidia-smi, and try a smaller input or batch size.
- signs: [32bitindex, 32-bit index, integer multiplication overflow, int_max, int32_max, too large]
  kind: project
  means: the input has more elements than the kernel can index, mostly 2^31
  advice: Use a smaller batch or input, or process it in pieces. If it is small, look for a negative or uninitialised size.
- signs: [nvenc, nv_enc_, openencodesession, cuvid, nvdec, hwaccel, opening encoder]
  kind: environment
  means: FFmpeg's NVIDIA encoder or decoder refuses an option or format that this FFmpeg build, driver or GPU lacks, or the GPU's limit of sessions is reached
  advice: Check the option with `ffmpeg -h encoder=h264_nvenc`, and use a newer FFmpeg with a driver that fits it. Try fewer encodes at a time, without -hwaccel_output_format, and with -pix_fmt yuv420p. A container needs `video` in NVIDIA_DRIVER_CAPABILITIES.
- signs: [pure virtual method, without an active exception]
  kind: project
  means: an object or thread is used after it was destroyed, most often while the program exits
  advice: Free GPU objects and join threads before the library is finalized or main returns. `gdb -ex run -ex bt --args` shows which.
- signs: ["file type '.cu'"]
  kind: environment
  means: setuptools is given a .cu file, and nothing has taught it to run nvcc
  advice: Build with PyTorch's CUDAExtension and BuildExtension, in a CUDA build of PyTorch with CUDA_HOME set. If the project brings its own hook, use the older setuptools that it was written for.
- signs: [scalar indexing, non-bitstype, not isbits, gpu compilation, dynamic function invocation]
  kind: project
  means: Julia code that cannot run on a GPU is given a GPU array, or a kernel gets an array of the CPU
  advice: Move every argument to the GPU, and use broadcasts in place of indexing; `@device_code_warntype` shows the call.
- signs: [during kernel execution, kernelexception]
  kind: project
  means: the kernel's own code threw an exception on the GPU
  advice: Check its types, conversions and indices; `julia -g2` shows where. If the kernel is a package's, run `Pkg.update()`.
- signs: [nan nan nan, 'loss: nan', loss=nan, nan or inf, nans, is nan, "'inf', 'nan'"]
  means: the computation gives NaN, most often from an overflow in float16
  advice: Run it in float32 (build a TensorRT engine without --fp16), and check the inputs and the learning rate. If the CPU gives numbers, try another version of the GPU library.
- signs: [scalar type, same dtype, dtype mismatch, '!= c10::', 'half != ', 'float16 != ', should be the same, same type, must be contiguous, not contiguous]
  kind: project
  means: a tensor has another data type or layout than the operation takes
  advice: Convert the model and its inputs to one dtype (.float(), .half(), .contiguous()), or switch mixed precision off.
- signs: [out of resource, outofresources, shared memory]
  with: [limit, exceed, too much, resource]
  kind: architecture
  means: the kernel needs more shared memory than this GPU has
  advice: Use smaller blocks or fewer stages (num_stages), or another kernel or attention backend.
- signs: [bad_alloc, memoryerror, out of memory, cannot allocate memory, paging file, not enough memory, free device memory, to allocate]
  kind: environment
  means: memory has run out
  advice: Watch `free -h` and nvidia-smi. Use a smaller input, batch or number of processes, or add swap.
- signs: [state_dict, unpicklingerror, invalid load key, pytorchstreamreader, headertoolarge, weights only load, invalid magic, unknown model architecture, modelproto, protobuf parsing]
  kind: environment
  means: the model file is damaged, or is for another model or version of the program
  advice: Download it again (for a Git LFS pointer, run `git lfs pull`), and use the configuration and version that it was made with.
- signs: [deserializ, serialization, magictag, magic_tag, engine plan, version tag]
  beside: [tensorrt, trt]
  kind: environment
  means: the TensorRT engine file is empty, is of another TensorRT version or GPU, or is no engine at all
  advice: Delete it, build it again on this machine, and read that build's errors.
- signs: [modelimporter, onnx2trt, builtin_op_importers, uffparser]
  kind: environment
  means: TensorRT's parser does not support a node of the model, or the form that it has
  advice: The line after "End node" gives the reason. Use a newer TensorRT, fold constants (`polygraphy surgeon sanitize --fold-constants`), export with another opset, or replace that operation or give it a plugin.
- signs: [tactic, any implementation for node, builder.cpp, builder2.cpp]
  kind: environment
  means: TensorRT's builder finds no kernel for a layer, for want of memory or of support for its type or shape
  advice: Give it a larger workspace and smaller shapes, try without fp16 and int8, and try a newer TensorRT; --verbose names the layer.
- signs: ['#assertion']
  kind: environment
  means: a check in a TensorRT plugin fails, mostly on the status of its kernel
  advice: Build the plugin again for this GPU's architecture, with the CUDA and TensorRT that run it, and check its inputs' sizes against its limits.
- signs: [ggml_assert, ggml_abort]
  kind: environment
  means: a check in ggml (llama.cpp) fails, mostly since this build does not support the model's architecture, quantization or size on the GPU
  advice: Use the latest release, or another quantization of the model. Try it with no layers on the GPU (-ngl 0), on one GPU, and with a smaller context and batch, to see which counts.
- signs: ['(-215', assertion failed]
  with: [opencv, cv2.error]
  kind: project
  means: OpenCV is given an empty image, or one of a type or size that the function does not take
  advice: Check that the file or camera was read, and the condition in the message.
- signs: [create element, failed to create ', no element, no such element]
  beside: [gst, deepstream, pipeline]
  kind: environment
  means: GStreamer cannot make an element, since its plugin is not installed or does not load
  advice: Delete ~/.cache/gstreamer-1.0 and run `gst-inspect-1.0`, which names the library that is missing. DeepStream must be of this JetPack or driver, and a container needs the NVIDIA runtime.
- signs: [falling back to cpu]
  kind: environment
  means: the installed build lacks the CUDA code for this, or its CUDA libraries do not load, so the CPU is used
  advice: Install or build the package with CUDA (OpenCV's wheels have none), for the CUDA version that is here, and check nvidia-smi.
- signs: [opencl]
  with: [error, fail, not]
  kind: environment
  means: this build uses OpenCL and not CUDA, and the driver's OpenCL does not load or refuses its kernels
  advice: On an NVIDIA GPU, install or build the program's CUDA version. Otherwise check `clinfo`, and that /etc/OpenCL/vendors has nvidia.icd.
- signs: [bus error, sigbus]
  kind: environment
  means: a mapped file cannot be read, as when /dev/shm or the disk is full, the job's memory limit is reached, or a library was replaced while in use
  advice: Give the job more memory and a container --shm-size, check `df`, and run it from a local disk.
- signs: [destructor during cleanup, poisonerror, senderror, recverror, broken pipe, connection reset by peer, connection closed by peer]
  means: this only follows from an earlier failure in another thread or process
  advice: Look further up for the first error or "panicked at", and explain the log from there.
- signs: [.mexw64, .mexa64, .mexmaci, invalid mex-file, .pyd]
  with: [module, invalid mex, not find, not found]
  kind: environment
  means: the compiled file is there, but a library that it needs is not, most often the CUDA runtime that it was built with
  advice: Rebuild it here (in MATLAB, with mexcuda), or install that CUDA version and put it on LD_LIBRARY_PATH. `ldd` on the file names its libraries.
- signs: [syntaxerror, keyerror, indexerror, assertionerror, typeerror, 'error: internal: ']
  beside: [xlaruntimeerror, backendcompilerfailed, inductorerror, triton.compiler]
  kind: environment
  means: &jit-fails a kernel that is compiled at run time fails, most often since the framework, Triton or ptxas does not fit the others or this GPU
  advice: &upgrade-jit Upgrade PyTorch with its own Triton version, or jaxlib, to a build for a newer CUDA, and unset LD_LIBRARY_PATH. TORCH_LOGS=+dynamo or TF_CPP_MIN_LOG_LEVEL=0 shows the compiler's reason.
# Any program
- signs: [no module named]
  kind: environment
  means: a Python module is not there
  advice: Install it in the environment that runs this code. If it is installed, a file or folder of its name may hide it, so run from another folder. Otherwise uninstall every variant of the package, and install one, in the version that the project names.
- signs: [nonetype, expected string or bytes]
  beside: [torch.version.cuda, cuda_version, cuda_home, cuda_dir]
  kind: environment
  means: the script reads a CUDA version or folder that is None, since PyTorch is a CPU-only build or no toolkit is found
  advice: Install a CUDA build of PyTorch first (`torch.version.cuda` must not be None) and the toolkit of that version, set CUDA_HOME, and give pip --no-build-isolation.
- signs: ["'nonetype' object", "'str' object has no", nullpointerexception, 'unwrap()'' on a ''none']
  means: an earlier call failed and returned nothing or an error text, and this error only follows from that
  advice: Look for the first error above it, or in the log of the server that was called, and print what that call returned. A missing file, library or GPU is the usual reason.
- signs: [cannot import name]
  kind: environment
  means: the installed version of that package has no {name}, so the versions do not go together, or its compiled part is not built
  advice: Install the versions that the project names, in a fresh environment (`pip check` lists conflicts), and build the project's extension again.
- signs: [typeerror, attributeerror, nameerror, unexpected keyword, methoderror, undefvarerror, nosuchmethod, has no attribute, has no field]
  kind: environment
  means: the code calls an interface that the installed version of a package does not have
  advice: Use the versions that the project names, or upgrade together the tool or packages that call each other here.
- signs: [permission denied, permissionerror, access is denied, operation not permitted, read-only file system]
  kind: environment
  means: access to {name} is refused
  advice: Check its owner and mode (a script needs chmod +x), and that no other program holds it.
- signs: [winerror 2, cannot find the file specified]
  means: a program that is run is not on PATH, or a file is not there
  advice: The last frames or the command show which. In a build it is mostly cl, nvcc, ninja or cmake, so work in the "x64 Native Tools Command Prompt", and try `where` on each.
- signs: [no such file, filenotfounderror, not found, not find, not exist, cannot stat, not open, t open, to open, iostream error]
  kind: environment
  means: '{name} is not there'
  advice: Look for it with `find`. If it is elsewhere, correct the path or the option that gives it (for the toolkit, CUDA_HOME), or run from the folder that the project names. If it is nowhere, the step that should have built, installed or downloaded it failed, so run that again.
- signs: [premature end, unexpected end of, unexpected eof, checksum, hash mismatch, sum mismatch, corrupt]
  kind: environment
  means: a file is cut short or damaged
  advice: Delete it or the package's cached copy, and download it again. Check the free disk space.
- signs: [syntax error, syntaxerror, parse error]
  means: a file is read by a program, or a version of it, that does not know its format
  advice: Check that the file is meant for this platform and this version of the program that reads it (bash and not sh, a newer Python).
- signs: [connection, timed out, urlerror, httperror, sslerror, resolve host, address already in use, failed to download, failed to fetch]
  kind: environment
  means: a connection or download fails
  advice: Check that the address still exists, any proxy, and that no earlier run holds the port (for torchrun, --master_port chooses another). A file can be downloaded by hand and put where the build expects it.
- signs: [segmentation, sigsegv]
  beside: [libcuda.so, libcuda_, nvcuda, cudadrv, custream_st, cudalaunch]
  means: native code crashed
  advice: Check that the driver is current, and that the libraries which it loads are the versions that it was built with.
- signs: [access violation, accessviolation, '0xc0000005', '0xc0000409', sehexception, double free, 'free(): invalid']
  means: native code crashed
  advice: Run it from a terminal or in a debugger, which shows its last message and the library. Check that the driver is current, that the build supports this GPU, and that the CUDA and cuDNN which it loads are the versions that it was built with (on Windows, cuDNN 8 also needs zlibwapi.dll).
- signs: [': failure', expected equality, mismatched elements, not close, result = fail, not equal to tolerance]
  means: a test computes another result than it expects
  advice: Run that test alone under `compute-sanitizer`, and with `--tool racecheck`. A result of zeros often means that a kernel did not launch, as on the wrong device or architecture, and a small difference that the tolerance is too tight for this GPU.
- signs: [unknown option, unrecognized option, unrecognized argument, invalid option, unrecognized command, invalid command]
  means: the program is given the option {name}, which this version of it does not have
  advice: Remove it, or use the program and version that the caller was written for.
- signs: [not implemented, notimplemented, not supported, unsupported, not yet supported, only support, not support]
  means: this build or version lacks what is asked of it
  advice: Switch off the option, data type or operation that the message names, or install a newer version, in its build for CUDA.
- signs: [valueerror, indexerror, keyerror, shapes, dimension, size mismatch, size of tensor, out of bounds, out of range, out_of_range, _range_check, invalid gradient]
  means: a check of the program's input or settings fails
  advice: Check the sizes, types and options that the message names, and switch off an optional fast kernel that may not support them.

# Who speaks, for an error whose words tell nothing. In lower case.
speakers:
- signs: [nvcc fatal, nvcc error, ptxas fatal, ptxas error, nvlink fatal, nvlink error, fatbinary fatal]
  kind: compile-flags
  means: nvcc or one of its tools refuses the command, for a reason that cudabox does not know
  advice: See the command (make VERBOSE=1), and run it by hand with --dryrun. If `nvcc -c` on an empty .cu file fails too, the toolkit or host compiler is at fault; otherwise take the build's flags off one by one.
- signs: ['/ld: ', 'ld: error', 'ld: cannot', 'ld.lld: ', 'ld.gold: ']
  kind: link-flags
  means: the linker refuses an input or a flag
  advice: See the whole link line (make VERBOSE=1), with LC_ALL=C if it is translated. A library that -l names needs its development package and its folder in -L. Delete objects of an earlier build.
- signs: ['gcc: error', '++: error', 'cc: error', 'clang: error', 'cc1plus: ', 'fortran: error']
  kind: compile-flags
  means: the host compiler is given an argument that is no file or flag of its own, as when it gets nvcc's flags or a variable is empty
  advice: See the whole command (make V=1, or VERBOSE=1). Compile with nvcc what is meant for it, and check CXX and the build's paths.
- signs: ['configure: error', cmake error, meson.build, requested but not, 'requested, but not']
  kind: environment
  means: the build's set-up stops at this check
  advice: Supply what the message asks for, or switch that option off, and configure in an empty build folder. If it gives no reason, config.log, CMakeConfigureLog.yaml or meson-log.txt has it; explain that file.
- signs: [backendcompilerfailed, inductorerror, llvm error, xlaruntimeerror, jaxruntimeerror, compileexception, compilationerror, error compiling program, passmanager]
  kind: environment
  means: *jit-fails
  advice: *upgrade-jit
- signs: ['importerror: ', failed to precompile, 'initerror: ']
  kind: environment
  means: a module does not load, most often since the installed versions do not go together
  advice: Install matching versions in a fresh environment, or rebuild it here.
- signs: ['[trt]', '[tensorrt]', 'tensorrt ', trt_engine, tensorrt_execution, '[e] error[', '] [e] ']
  kind: environment
  means: TensorRT cannot build or run the engine, for the reason in its first "[E]" line
  advice: Run `trtexec --verbose` to see the layer. Try a newer TensorRT with the CUDA libraries that it was built for, a larger workspace, and float32. Check the inputs' names and shapes against the optimization profile, and simplify the model (`polygraphy surgeon sanitize --fold-constants`).
- signs: [cuda error, '[cuda]', 'cuda: error', gpu api call, cuda fail, cudasuccess, cuda runtime, cuda call, gpu error, gpu fail, gpuassert, cudaerror, cufftresult, cublasstatus, cudnnstatus, cuda(", '.cu:', '.cu]', .cu line, 'cublas ', 'cudnn ', 'cufft ', 'curand ', 'cusparse ', 'cusolver ', 'cutlass ']
  kind: environment
  means: a CUDA call failed, and the text gives no status; most often the code was not built for this GPU, GPU memory is short, or the driver is too old
  advice: Check the driver's CUDA version and the free memory with nvidia-smi, try a smaller input, and use a build for this GPU's compute capability. To get the reason, run it with CUDA_LAUNCH_BLOCKING=1 and CUDA_LOG_FILE=stderr, or print `cudaGetErrorString(cudaGetLastError())` at that line.
- signs: [assert, 'check failed: ']
  means: a check in the program fails, so it was given something that it does not expect
  advice: Read the condition at that line of its source, and compare the input's sizes, types and settings with it. If the project's own example fails too, use the versions that it names.

# What a compiler's message and the source that it quotes tell. A row with a `kind` holds in any
# file, and the others in the project's own.
code:
- signs: [unimplemented for this system, STATIC_ASSERTION_FAILURE]
  kind: compile-flags
  means: Thrust's GPU algorithms are compiled by the host compiler, or are given iterators of different systems
  advice: Compile this file with nvcc, and name it .cu or give -x cu. If it is one already, give the algorithm device iterators only.
- signs: [__CUDACC_VER__, version of CUB]
  kind: toolkit
  means: a library that the project bundles or includes, such as Eigen, Boost or CUB, is older than this CUDA accepts
  advice: Update that library (for __CUDACC_VER__, Eigen 3.3.5 and Boost 1.65.1), or take a bundled CUB off the include path, since CUDA 11 and later have their own. Or use an older CUDA.
- signs: [PyThreadState, PyFrameObject, PyCodeObject, PyTypeObject, PyLongObject, PyArray_Descr, __pyx_, __Pyx_]
  kind: environment
  means: the code was generated by an older Cython, or written for an older Python, NumPy or pybind11
  advice: Delete the generated .c or .cpp file, upgrade Cython and pybind11, and build again. Or use the older Python and NumPy that the project names.
- signs: [is undefined, expected a, C2065, C2143, C2001]
  beside: [C4819]
  kind: compile-flags
  means: MSVC reads the source in the system's code page (warning C4819), so a comment that is not ASCII swallows the next line
  advice: Give cl /utf-8 (through nvcc, -Xcompiler /utf-8), or save the file as UTF-8 with a BOM and CRLF line ends.
- signs: ['std::optional', 'std::nullopt', 'std::variant', 'std::string_view', 'std::filesystem', 'std::byte', 'std::any', if constexpr, '_v<']
  means: the line uses C++17, and the compiler may be given an older standard
  advice: Give nvcc and the host compiler -std=c++17 (CMAKE_CUDA_STANDARD, or CUDA_NVCC_FLAGS), in place of any older -std.
- signs: ['#error', static assertion, static_assert, C1189, C2338]
  means: a check that the authors put there refuses this configuration
  advice: Its message and condition name what it wants. Change the build option, architecture or template argument that it tests, or update the project.
- signs: ['"atomic']
  with: [no instance of]
  means: CUDA has no {name} for these types; 64-bit integers must be unsigned long long, double needs sm_60, and half sm_70
  advice: Cast the pointer and the value to a type that it has (in PyTorch, use gpuAtomicAdd of ATen/cuda/Atomic.cuh), or give a newer -arch.
- signs: [__half, __nv_bfloat16, 'c10::Half']
  with: [conversion, operator, constructor]
  means: half or bfloat16 is converted implicitly, which -D__CUDA_NO_HALF_CONVERSIONS__ (as in PyTorch's builds) or an old architecture forbids
  advice: Convert with __half2float and __float2half, or undefine the __CUDA_NO_HALF macros with -U, and give a newer -arch.
- signs: [ambiguous, more than one]
  means: two declarations of {name} fit, as when a newer CUDA, gcc or library adds one that the project has too
  advice: Qualify the name with its namespace or cast the arguments, or remove the project's own copy or a `using namespace`.
- signs: [already been defined, already been declared, redefinition, redeclar, conflicting declaration]
  means: '{name} is defined twice, as when a newer CUDA or library has one that the project defines too'
  advice: Remove the project's copy, or guard it by version.
- signs: [narrowing, invalid conversion, cannot be assigned to, cannot be used to initialize]
  means: a value is converted to another type implicitly, which older compilers let pass
  advice: Add a cast there, or give the host compiler -fpermissive and -Wno-narrowing.
- signs: [no instance of, no matching function, too few arguments, too many arguments, no suitable, cannot convert, not convert, no viable, incompatible with parameter, no operator, no match for]
  means: a call's arguments do not fit the declaration
  advice: Compare the argument types that the message lists with the declaration, and cast or reorder them. A function that a template calls must be declared before it.
- signs: [constant value, to a constant, constant expression]
  means: a value is no compile-time constant where it must be one, such as a template argument, a constexpr or the size of a variable-length array
  advice: Make it constexpr or a macro, or allocate the array (std::vector, or `extern __shared__` in a kernel).
- signs: [lambda]
  means: the lambda breaks one of nvcc's rules for device lambdas
  advice: Mark it __device__, give --extended-lambda, and define it in a public function that is no constructor. Or write a functor.
- signs: [incomplete type]
  means: a type is used where it is not defined
  advice: Include the header that defines it, before that line.
- signs: [must be a class or namespace]
  means: the name before `::` is not declared
  advice: Include the header that has it. If there is none, it was renamed or removed, so correct that line.
- signs: [is undefined, not declared, undeclared, no member, not a member, does not name a type, is not a template, not a type name]
  means: '{name} is not declared'
  advice: Search the source for its declaration. Include the header that has it, or define the macro or build option that it stands under. If there is none, it was renamed or removed, so correct that line, or update the project with its submodules.
- signs: [expected, syntax error, no storage class, illegal token]
  means: the line cannot be parsed, as after a typo, a macro that is undefined or clashes (on Windows, min and max without -DNOMINMAX), or syntax of a newer C++
  advice: Correct that line or the one before, and try -std=c++17. A file with <<< >>> must be compiled by nvcc, as .cu.

# Whose interface the code at an error uses, by the lines there and the log's framework.
libraries:
- name: TensorFlow
  signs: [tensorflow]
  advice: Use the TensorFlow version that the project names (custom ops for 1.x often fail with 2.x), with its CUDA and compiler, or a port of the project.
- name: PyTorch
  signs: [pytorch, torch, 'at::', 'c10::', AT_DISPATCH, mmdet, mmcv, detectron]
  advice: Use the PyTorch version that the project names, with its CUDA, or a newer revision of the project, which may have the fix.
- name: TensorRT
  signs: [nvinfer]
  advice: Use the TensorRT major version that the project names, or its branch for this one.
- name: OpenCV
  signs: ['cv::', opencv]
  advice: Use an OpenCV release, with the opencv_contrib of the same tag, that is newer than this CUDA, or the version that the project names.
- name: CUDA or the compiler
  signs: ['']
  is_any: true
  advice: If it builds for others, use the CUDA, gcc and library versions that they have, or a newer version of the project; `cudabox bisect` tells which.
