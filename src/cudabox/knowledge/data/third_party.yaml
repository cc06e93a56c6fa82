# The one hand-written list of what is not the toolkit's. The first row that matches counts. It has
# only what the generated table of providers cannot know, or would get wrong.
#
# What a build asks for, as patterns of a whole name: `headers` (an include path), `libraries` (what
#   follows -l), `modules` (for find_package or pkg-config, in any case), `programs`, `imports` (Python's).
#   `words` in a build file call for the row too.
# What supplies it: `component`, `package` (Debian's), `tool` (conda-forge's) or `pip`. With none of
#   these, nothing is installed for it. `include_folder` and `library_folder` must be searched too.
# For diagnoses: `symbols` matches the start of a symbol, which `flags` link. `names` matches the start
#   of what a library declares, for those whose versions differ often. `nvcc_flags` replace `flags`
#   in the command that `init` writes for a project with no build files.

# Parts of the system, and NVIDIA's own.
- {name: libdl, flags: -ldl, symbols: 'dl(m?open|v?sym|close|error|addr1?|info)$'}
- {name: libpthread, modules: threads, flags: -pthread, symbols: '(pthread_|sem_(init|wait|post|destroy|timed|try|open))'}
- {name: librt, flags: -lrt, symbols: '(shm_(open|unlink)|clock_gettime|timer_create)$'}
- name: libm
  flags: -lm
  symbols: '(a?(sin|cos|tan)h?|atan2|sincos|sqrt|cbrt|pow|exp2?|log(2|10|1p)?|floor|ceil|l?round|fmod|fm(in|ax)|hypot|erfc?)[fl]?$'
- {name: "the library of <filesystem>", flags: -lstdc++fs, symbols: 'std::(experimental::)?filesystem'}
- name: the C++ library
  flags: -lstdc++
  symbols: '(std::|operator (new|delete)|__cxa_|__gxx_personality|(vtable|typeinfo|VTT) for (std|__cxxabi)|__gnu_cxx::|_Unwind_)'
- {name: the OpenMP runtime, modules: 'openmp(_\w+)?', flags: "-fopenmp (through nvcc, -Xcompiler -fopenmp)", symbols: '(GOMP_|omp_|__kmpc_)', headers: 'omp\.h'}
- {name: libatomic, flags: -latomic, symbols: '__atomic_'}
- {name: a sanitizer's runtime, flags: the -fsanitize of the compile, symbols: '__(a|t|ub|m)san_'}
- {name: gcov's runtime, flags: --coverage, symbols: '__gcov_'}
- {name: the Fortran runtime, package: gfortran, libraries: gfortran, programs: 'gfortran|f95|f77', words: 'gfortran|Fortran|AC_PROG_(FC|F77)|mpif(90|77|ort)', flags: -lgfortran, symbols: '_gfortran_'}
- {name: cuDNN, component: cudnn, libraries: 'cudnn(_\w+)?', modules: cudnn, flags: -lcudnn, symbols: 'cudnn[A-Z]', headers: 'cudnn(_\w+)?\.h', names: '(cudnn[A-Z]|CUDNN_)'}
- {name: NCCL, component: nccl, libraries: 'nccl(_\w+)?', modules: nccl, flags: -lnccl, symbols: 'nccl[A-Z]', headers: 'nccl(_\w+)?\.h', names: '(nccl[A-Z]|NCCL_)'}
- {name: cuTENSOR, flags: -lcutensor, symbols: 'cutensor[A-Z]', headers: 'cutensor(Mg)?\.h', names: '(cutensor[A-Z]|CUTENSOR_)'}
- {name: cuSPARSELt, flags: -lcusparseLt, symbols: 'cusparseLt[A-Z]', headers: 'cusparseLt\.h', names: '(cusparseLt[A-Z]|CUSPARSELT_)'}
- {name: cuDSS, flags: -lcudss, symbols: 'cudss[A-Z]', headers: 'cudss\.h'}
- {name: NVSHMEM, flags: -lnvshmem_host, symbols: 'nvshmem', headers: 'nvshmemx?\.h'}
- {name: TensorRT, flags: -lnvinfer, symbols: '(nvinfer1::|createInfer|createNvOnnx)', headers: 'Nv(Infer|Onnx)\w*\.h', names: 'nvinfer1\b'}
- {name: NVIDIA's Video Codec SDK, flags: -lnvcuvid -lnvidia-encode, symbols: '(cuvid|NvEncodeAPI)', headers: '(nvcuvid|cuviddec|nvEncodeAPI)\.h'}
- {name: NVIDIA's PTX compiler, component: nvptxcompiler, flags: -lnvptxcompiler_static, symbols: 'nvPTXCompiler', headers: 'nvPTXCompiler\.h'}
- {name: the runtime of NVIDIA's HPC compilers, flags: -cuda (with nvc++ or nvfortran), symbols: '(__pgi|Mcuda_|pgf90_)'}
- {name: NVVM, flags: -L$CUDA_HOME/nvvm/lib64 -lnvvm, symbols: 'nvvm[A-Z]'}
- {name: NVIDIA's culibos, flags: -lculibos, symbols: 'culibos'}
- {name: the CUDA samples, headers: '(helper_(cuda\w*|functions|math|string|timer|gl|image)|cutil\w*|shrUtils)\.h', names: '(checkCudaErrors|getLastCudaError|findCudaDevice|cutil[A-Z])'}
- {name: CUTLASS, headers: '(cutlass|cute)/.*'}
- {name: RAPIDS, headers: '(raft|rmm|cudf|cuml|cugraph|cuvs)/.*\.(hpp|cuh)', libraries: 'raft|cudf', modules: 'raft|cudf'}
- {name: OptiX, headers: 'optix\w*\.h'}
- {name: the toolkit, modules: 'cuda(toolkit)?|thrust|cub|cccl|libcudacxx', programs: 'nvcc|nvidia-\w+'}
- {name: PyTorch, flags: -ltorch -lc10, symbols: '(at|c10|torch)::', headers: '(torch|ATen|c10|THC)/.*', modules: torch, imports: torch, names: '(AT_|TORCH_|C10_|THC|(at|c10|torch)\b)'}
- {name: MATLAB or Octave, flags: -lmex -lmx, symbols: '(mex|mx)[A-Z]', headers: '(mex|matrix|octave/oct)\.h', libraries: 'mex|mx|mat', programs: 'mex|matlab'}
- {name: Visual Studio, programs: 'cl|link|nmake|msbuild'}
- {name: MKL, headers: 'mkl\w*\.h'}
- {name: what administers a machine, programs: 'sudo|su|docker|podman|module|systemctl|service|dnf|yum|rpm|pacman|ssh|srun|sbatch|qsub'}

# Libraries that several packages have, that lie in a folder of their own, or that need flags.
- {name: OpenCL, package: ocl-icd-opencl-dev, flags: -lOpenCL, symbols: 'cl[A-Z]', headers: 'CL/(cl(_\w+)?|opencl)\.h(pp)?', libraries: OpenCL, modules: opencl}
- {name: LLVM's OpenMP runtime, package: libomp-dev, libraries: omp, library_folder: /usr/lib/llvm-14/lib}
- {name: GLUT, package: freeglut3-dev, flags: -lglut -lGLU -lGL, symbols: 'glut[A-Z]', headers: 'GL/(free)?glut\w*\.h', libraries: glut, modules: '(free)?glut'}
- {name: GLEW, package: libglew-dev, flags: -lGLEW -lGL, symbols: '_*glew[A-Z]', headers: 'GL/glew\.h', libraries: GLEW, modules: glew}
- {name: GLFW, package: libglfw3-dev, flags: -lglfw -lGL, symbols: 'glfw[A-Z]', headers: 'GLFW/.*', libraries: glfw, modules: 'glfw3?'}
- {name: GLU, package: libglu1-mesa-dev, flags: -lGLU -lGL, symbols: 'glu[A-Z]', headers: 'GL/glu\.h'}
- {name: OpenGL, package: libgl-dev, flags: -lGL, symbols: 'glX?[A-Z]', headers: 'GL/gl\.h', libraries: GL, modules: '(open)?gl'}
- {name: Vulkan, package: libvulkan-dev, flags: -lvulkan, symbols: 'vk[A-Z]', headers: 'vulkan/vulkan\w*\.h(pp)?', modules: vulkan}
- {name: X11, package: libx11-dev, flags: -lX11, headers: 'X11/X(lib|util)?\.h', modules: x11}
- {name: SDL, package: libsdl2-dev, flags: -lSDL2, symbols: SDL_, headers: '(SDL2/)?SDL\.h', include_folder: /usr/include/SDL2}
- {name: MPI, package: libopenmpi-dev, flags: the flags of mpicxx, nvcc_flags: -ccbin mpicxx, symbols: '(P?MPI(_|::)|ompi_)', headers: 'mpi\.h', include_folder: /usr/include/x86_64-linux-gnu/mpi, libraries: 'mpi(_cxx)?', modules: 'o?mpi([-_]\w+)?', programs: 'mpi(cc|CC|cxx|c\+\+|f90|f77|fort|run|exec)', words: 'mpi(cc|CC|cxx|c\+\+|f90|f77|fort)'}
- {name: Python, package: python3-dev, tool: python, flags: $(python3-config --embed --ldflags), nvcc_flags: $(python3-config --includes), symbols: '_?Py[A-Z_]', headers: 'Python\.h|pyconfig\.h', include_folder: /usr/include/python3.11, modules: 'python(3|libs|interp)?', programs: python3-config, words: python3-config}
- {name: NumPy, package: python3-numpy, headers: 'numpy/.*', include_folder: /usr/lib/python3/dist-packages/numpy/core/include}
- {name: OpenCV, package: libopencv-dev, flags: $(pkg-config --libs opencv4), nvcc_flags: -lopencv_core -lopencv_imgproc -lopencv_imgcodecs -lopencv_highgui -lopencv_videoio, symbols: 'cv::', headers: 'opencv2/(?!cuda|gpu|xfeatures2d|nonfree|legacy).*', include_folder: /usr/include/opencv4, libraries: 'opencv_(?!cuda|gpu|xfeatures2d|nonfree|legacy|contrib|world)\w+', modules: 'opencv4?'}
- {name: OpenCV with CUDA or of an older version, headers: 'opencv2?/.*'}
- {name: Boost, package: libboost-program-options-dev, flags: -lboost_program_options, symbols: 'boost::program_options::', headers: 'boost/program_options.*'}
- {name: Boost, package: libboost-filesystem-dev, flags: -lboost_filesystem, symbols: 'boost::filesystem::', headers: 'boost/filesystem.*'}
- {name: Boost, package: libboost-thread-dev, flags: -lboost_thread, headers: 'boost/thread.*'}
- {name: Boost, package: libboost-dev, flags: its -lboost_ library, symbols: 'boost::', headers: 'boost/.*', modules: boost}
- {name: Eigen, package: libeigen3-dev, headers: '(eigen3/)?(unsupported/)?Eigen/.*', include_folder: /usr/include/eigen3, modules: 'eigen3?'}
- {name: GoogleTest, package: libgtest-dev, flags: -lgtest, symbols: 'testing::', headers: 'gtest/.*'}
- {name: LAPACKE, package: liblapacke-dev, flags: -llapacke, symbols: LAPACKE_, headers: 'lapacke\.h'}
- {name: BLAS or LAPACK, package: libopenblas-dev, flags: -llapack -lblas, symbols: '(cblas_|[sdcz](ge|sy|tr|po)\w{2,3}_$)', headers: 'cblas\.h', libraries: '(open)?blas|lapack', modules: '(open)?blas|lapack'}
- {name: FFTW, package: libfftw3-dev, flags: -lfftw3 -lfftw3f, symbols: 'fftwf?_', headers: 'fftw3\.h', modules: 'fftw3?f?'}
- {name: GSL, package: libgsl-dev, flags: -lgsl -lgslcblas, symbols: gsl_, headers: 'gsl/gsl_(?!assert|util|byte|algorithm|narrow).*', modules: gsl}
- {name: GMP, package: libgmp-dev, flags: -lgmpxx -lgmp, symbols: __gmp, headers: 'gmp(xx)?\.h', modules: gmp}
- {name: HDF5, package: libhdf5-dev, flags: -lhdf5, nvcc_flags: -lhdf5_serial, symbols: 'H5', headers: '(hdf5(_hl)?|H5Cpp)\.h', include_folder: /usr/include/hdf5/serial, libraries: 'hdf5(_hl|_cpp|_hl_cpp|_fortran)?', library_folder: /usr/lib/x86_64-linux-gnu/hdf5/serial, modules: hdf5}
- {name: PAPI, package: libpapi-dev, flags: -lpapi, symbols: 'PAPI_', headers: 'papi\.h'}
- {name: zlib, package: zlib1g-dev, flags: -lz, symbols: '(deflate|inflate|gz(open|read|write|close)|zlibVersion|(un)?compress2?$)', headers: 'zlib\.h', libraries: z, modules: zlib}
- {name: bzip2, package: libbz2-dev, flags: -lbz2, symbols: BZ2_, headers: 'bzlib\.h', modules: bzip2}
- {name: OpenSSL, package: libssl-dev, flags: -lssl -lcrypto, symbols: '(SSL|EVP|OPENSSL|BIO)_', headers: 'openssl/.*', libraries: ssl|crypto, modules: openssl}
- {name: Protocol Buffers, package: libprotobuf-dev, flags: -lprotobuf, symbols: 'google::protobuf::', headers: 'google/protobuf/.*', modules: protobuf}
- {name: glog or gflags, flags: -lglog -lgflags, symbols: '(google|gflags)::'}
- {name: libcurl, package: libcurl4-openssl-dev, flags: -lcurl, symbols: 'curl_', headers: 'curl/.*', libraries: curl, modules: '(lib)?curl'}
- {name: oneTBB, package: libtbb-dev, flags: -ltbb, symbols: '(oneapi::)?tbb::', headers: '(oneapi/)?tbb/.*'}
- {name: fmt, package: libfmt-dev, flags: -lfmt, symbols: 'fmt::', headers: 'fmt/.*'}
- {name: libnuma, package: libnuma-dev, flags: -lnuma, symbols: 'numa_', headers: 'numa(if)?\.h', modules: numa}
- {name: ncurses, package: libncurses-dev, flags: -lncurses, headers: 'n?curses\.h', libraries: 'n?cursesw?', modules: 'n?cursesw?'}
- {name: libpng, package: libpng-dev, flags: -lpng, symbols: png_, headers: 'png\.h', modules: png}
- {name: libjpeg, package: libjpeg-dev, flags: -ljpeg, symbols: jpeg_, headers: 'jpeglib\.h', libraries: jpeg, modules: '(lib)?jpeg'}
- {name: libtiff, package: libtiff-dev, flags: -ltiff, symbols: TIFF, headers: 'tiff(io)?\.h', modules: tiff}
- {name: FreeImage, package: libfreeimage-dev, flags: -lfreeimage, symbols: FreeImage_, headers: 'FreeImage\.h'}
- {name: SuiteSparse, package: libsuitesparse-dev, headers: '(cholmod|umfpack|klu)\.h', include_folder: /usr/include/suitesparse, modules: suitesparse}
- {name: FreeType, package: libfreetype-dev, flags: -lfreetype, headers: 'ft2build\.h', modules: freetype, include_folder: /usr/include/freetype2}
- {name: stb, package: libstb-dev, headers: 'stb_(image\w*|truetype|rect_pack)\.h', include_folder: /usr/include/stb}
- {name: JsonCpp, package: libjsoncpp-dev, flags: -ljsoncpp, headers: 'json/json\.h', include_folder: /usr/include/jsoncpp}
- {name: Qt 5, package: qtbase5-dev, modules: qt5, programs: qmake}

# Programs. Where the system takes no packages, the `tool` stands in.
- {name: CMake, package: cmake, tool: cmake, programs: cmake|ctest|cpack}
- {name: Ninja, package: ninja-build, tool: ninja, programs: ninja}
- {name: Meson, package: meson, tool: meson, programs: meson}
- {name: pkg-config, package: pkg-config, tool: pkg-config, programs: pkg-config, modules: pkgconfig, words: pkg-config|PKG_CHECK_MODULES|PKG_PROG_PKG_CONFIG}
- {name: Automake, package: automake, programs: automake|autoreconf|aclocal}
- {name: Libtool, package: libtool, programs: libtoolize}
- {name: Bison, package: bison, programs: bison|yacc, modules: bison, words: bison|AC_PROG_YACC}
- {name: Flex, package: flex, programs: f?lex, modules: flex, words: 'flex|A[CM]_PROG_LEX'}
- {name: protoc, package: protobuf-compiler, programs: protoc}
- {name: xxd, package: xxd, programs: xxd, words: xxd}
- {name: Git, package: git, tool: git, programs: git, modules: git}
- {name: Doxygen, package: doxygen, modules: doxygen}
- {name: SWIG, package: swig, programs: swig, modules: swig}
- {name: Python, package: python3, tool: python, programs: python3, words: python3}
- {name: Python, package: python-is-python3, tool: python, programs: python}
- {name: pip, package: python3-pip, tool: python, programs: pip3?}
- {name: Octave, package: octave-dev, programs: octave(-cli)?|mkoctfile}
- {name: the JDK, package: default-jdk-headless, programs: 'java[ch]?|jar', headers: 'jni\.h', include_folder: '/usr/lib/jvm/default-java/include:/usr/lib/jvm/default-java/include/linux', modules: java|jni}
- {name: patchelf, package: patchelf, tool: patchelf, programs: patchelf}
# Debian has none of these, or one that is too old for most projects.
- {name: Go, tool: go, programs: go}
- {name: Rust, tool: rust, programs: cargo|rustc}
- {name: Bazel, tool: bazel, programs: bazel}
- {name: uv, tool: uv, programs: uv}

# Python modules that a setup.py needs to run at all, and so often forgets to declare.
- {name: NumPy, pip: numpy, imports: numpy}
- {name: Cython, pip: cython, imports: Cython}
- {name: pybind11, pip: pybind11, imports: pybind11}
- {name: setuptools, pip: setuptools, imports: setuptools|distutils}
