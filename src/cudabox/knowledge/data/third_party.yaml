# `symbols` matches the start of a symbol, and `headers` a whole include path. `names` matches the
# start of what a library declares, for those whose versions differ often. A recipe can
# have those with a `component`.
- {name: libdl, flags: -ldl, symbols: 'dl(m?open|v?sym|close|error|addr1?|info)$'}
- {name: libpthread, flags: -pthread, symbols: '(pthread_|sem_(init|wait|post|destroy|timed|try|open))'}
- {name: librt, flags: -lrt, symbols: '(shm_(open|unlink)|clock_gettime|timer_create)$'}
- name: libm
  flags: -lm
  symbols: '(a?(sin|cos|tan)h?|atan2|sincos|sqrt|cbrt|pow|exp2?|log(2|10|1p)?|floor|ceil|l?round|fmod|fm(in|ax)|hypot|erfc?)[fl]?$'
- {name: "the library of <filesystem>", flags: -lstdc++fs, symbols: 'std::(experimental::)?filesystem'}
- name: the C++ library
  flags: -lstdc++
  symbols: '(std::|operator (new|delete)|__cxa_|__gxx_personality|(vtable|typeinfo|VTT) for (std|__cxxabi)|__gnu_cxx::|_Unwind_)'
- {name: the OpenMP runtime, flags: "-fopenmp (through nvcc, -Xcompiler -fopenmp)", symbols: '(GOMP_|omp_|__kmpc_)', headers: 'omp\.h'}
- {name: libatomic, flags: -latomic, symbols: '__atomic_'}
- {name: a sanitizer's runtime, flags: the -fsanitize of the compile, symbols: '__(a|t|ub|m)san_'}
- {name: gcov's runtime, flags: --coverage, symbols: '__gcov_'}
- {name: the Fortran runtime, flags: -lgfortran, symbols: '_gfortran_'}
- {name: cuDNN, component: cudnn, flags: -lcudnn, symbols: 'cudnn[A-Z]', headers: 'cudnn(_\w+)?\.h', names: '(cudnn[A-Z]|CUDNN_)'}
- {name: NCCL, component: nccl, flags: -lnccl, symbols: 'nccl[A-Z]', headers: 'nccl(_\w+)?\.h', names: '(nccl[A-Z]|NCCL_)'}
- {name: cuTENSOR, flags: -lcutensor, symbols: 'cutensor[A-Z]', headers: 'cutensor(Mg)?\.h', names: '(cutensor[A-Z]|CUTENSOR_)'}
- {name: cuSPARSELt, flags: -lcusparseLt, symbols: 'cusparseLt[A-Z]', headers: 'cusparseLt\.h', names: '(cusparseLt[A-Z]|CUSPARSELT_)'}
- {name: cuDSS, flags: -lcudss, symbols: 'cudss[A-Z]', headers: 'cudss\.h'}
- {name: NVSHMEM, flags: -lnvshmem_host, symbols: 'nvshmem', headers: 'nvshmemx?\.h'}
- {name: TensorRT, flags: -lnvinfer, symbols: '(nvinfer1::|createInfer|createNvOnnx)', headers: 'Nv(Infer|Onnx)\w*\.h', names: 'nvinfer1\b'}
- {name: NVIDIA's Video Codec SDK, flags: -lnvcuvid -lnvidia-encode, symbols: '(cuvid|NvEncodeAPI)', headers: '(nvcuvid|cuviddec|nvEncodeAPI)\.h'}
- {name: NVIDIA's PTX compiler, flags: -lnvptxcompiler_static, symbols: 'nvPTXCompiler', headers: 'nvPTXCompiler\.h'}
- {name: the runtime of NVIDIA's HPC compilers, flags: -cuda (with nvc++ or nvfortran), symbols: '(__pgi|Mcuda_|pgf90_)'}
- {name: NVVM, flags: -L$CUDA_HOME/nvvm/lib64 -lnvvm, symbols: 'nvvm[A-Z]'}
- {name: NVIDIA's culibos, flags: -lculibos, symbols: 'culibos'}
- {name: the CUDA samples, headers: '(helper_(cuda\w*|functions|math|string|timer|gl|image)|cutil\w*|shrUtils)\.h', names: '(checkCudaErrors|getLastCudaError|findCudaDevice|cutil[A-Z])'}
- {name: CUTLASS, headers: '(cutlass|cute)/.*'}
- {name: OptiX, headers: 'optix\w*\.h'}
- {name: OpenCL, flags: -lOpenCL, symbols: 'cl[A-Z]', headers: 'CL/.*'}
- {name: OpenGL, flags: -lGL, symbols: 'gl(u|ut|ew|fw|X)?[A-Z]', headers: '(GL|GLFW|EGL|GLES\d?|glm)/.*'}
- {name: Vulkan, flags: -lvulkan, symbols: 'vk[A-Z]', headers: 'vulkan/.*'}
- {name: VDPAU, flags: -lvdpau, headers: 'vdpau/.*'}
- {name: X11, flags: -lX11, headers: 'X11/.*'}
- {name: MPI, flags: the flags of mpicxx, symbols: '(P?MPI(_|::)|ompi_)', headers: 'mpi\.h'}
- {name: Python, flags: $(python3-config --embed --ldflags), symbols: '_?Py[A-Z_]', headers: 'Python\.h|pyconfig\.h|(numpy|pybind11)/.*'}
- {name: PyTorch, flags: -ltorch -lc10, symbols: '(at|c10|torch)::', headers: '(torch|ATen|c10|THC)/.*', names: '(AT_|TORCH_|C10_|THC|(at|c10|torch)\b)'}
- {name: OpenCV, flags: $(pkg-config --libs opencv4), symbols: 'cv::', headers: 'opencv2?/.*'}
- {name: Boost, flags: its -lboost_ library, symbols: 'boost::', headers: 'boost/.*'}
- {name: Eigen, headers: '(eigen3/)?Eigen/.*'}
- {name: GoogleTest, flags: -lgtest, symbols: 'testing::', headers: 'g(test|mock)/.*'}
- {name: MATLAB or Octave, flags: -lmex -lmx, symbols: '(mex|mx)[A-Z]', headers: '(mex|matrix|octave/oct)\.h'}
- {name: BLAS or LAPACK, flags: -llapack -lblas, symbols: '(cblas_|LAPACKE_|[sdcz](ge|sy|tr|po)\w{2,3}_$)', headers: '(cblas|lapacke|mkl)\.h'}
- {name: FFTW, flags: -lfftw3, symbols: 'fftwf?_', headers: 'fftw3\.h'}
- {name: HDF5, flags: -lhdf5, symbols: 'H5', headers: 'hdf5\.h'}
- {name: PAPI, flags: -lpapi, symbols: 'PAPI_', headers: 'papi\.h'}
- {name: zlib, flags: -lz, symbols: '(deflate|inflate|gz(open|read|write|close)|zlibVersion|(un)?compress2?$)', headers: 'zlib\.h'}
- {name: OpenSSL, flags: -lssl -lcrypto, symbols: '(SSL|EVP|OPENSSL|BIO)_', headers: 'openssl/.*'}
- {name: Protocol Buffers, flags: -lprotobuf, symbols: 'google::protobuf::', headers: 'google/protobuf/.*'}
- {name: glog or gflags, flags: -lglog -lgflags, symbols: '(google|gflags)::', headers: '(glog|gflags)/.*'}
- {name: libcurl, flags: -lcurl, symbols: 'curl_', headers: 'curl/.*'}
- {name: oneTBB, flags: -ltbb, symbols: '(oneapi::)?tbb::', headers: '(oneapi/)?tbb/.*'}
- {name: fmt, flags: -lfmt, symbols: 'fmt::', headers: 'fmt/.*'}
- {name: libnuma, flags: -lnuma, symbols: 'numa_', headers: 'numa(if)?\.h'}
- {name: an image library, flags: its -l flag, symbols: '(png|jpeg)_', headers: '(png|jpeglib|tiffio|FreeImage)\.h'}
