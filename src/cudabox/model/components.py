"""The parts of a toolkit that a recipe can ask for by name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Component:
    package: str  # its name on conda-forge
    extras: str  # the extras of NVIDIA's cuda-toolkit wheel that install it and its dependencies
    files: tuple[str, ...]  # patterns; an installed toolkit has the component if one matches


CORE = {  # every toolkit has these
    "nvcc": Component("cuda-nvcc-impl", "nvcc crt nvvm", ("bin/nvcc",)),
    "cudart": Component("cuda-cudart-dev", "cudart culibos", ("include/cuda_runtime.h",)),
    "cccl": Component("cuda-cudart-dev", "cccl", ("include/thrust", "include/cccl")),
    "driver-stubs": Component("cuda-driver-dev", "cudart", ("lib64/stubs/libcuda.so",)),
}

COMPONENTS = CORE | {
    "cublas": Component("libcublas-dev", "cublas", ("include/cublas_v2.h",)),
    "cufft": Component("libcufft-dev", "cufft", ("include/cufft.h",)),
    "cufile": Component("libcufile-dev", "cufile", ("include/cufile.h",)),
    "cuobjdump": Component("cuda-cuobjdump", "cuobjdump", ("bin/cuobjdump",)),
    "cupti": Component(
        "cuda-cupti-dev", "cupti", ("include/cupti.h", "extras/CUPTI/include/cupti.h")
    ),
    "curand": Component("libcurand-dev", "curand", ("include/curand.h",)),
    "cusolver": Component(
        "libcusolver-dev", "cusolver cublas cusparse nvjitlink", ("include/cusolverDn.h",)
    ),
    "cusparse": Component("libcusparse-dev", "cusparse nvjitlink", ("include/cusparse.h",)),
    "cuxxfilt": Component("cuda-cuxxfilt", "cuxxfilt", ("bin/cu++filt", "include/nv_decode.h")),
    "npp": Component("libnpp-dev", "npp", ("include/npp.h",)),
    "nvdisasm": Component("cuda-nvdisasm", "nvdisasm", ("bin/nvdisasm",)),
    "nvfatbin": Component("libnvfatbin-dev", "nvfatbin", ("include/nvFatbin.h",)),
    "nvjitlink": Component("libnvjitlink-dev", "nvjitlink", ("include/nvJitLink.h",)),
    "nvjpeg": Component("libnvjpeg-dev", "nvjpeg", ("include/nvjpeg.h",)),
    "nvml": Component("cuda-nvml-dev", "nvml", ("include/nvml.h",)),
    "nvprune": Component("cuda-nvprune", "nvprune", ("bin/nvprune",)),
    "nvptxcompiler": Component("cuda-nvcc-impl", "nvptxcompiler", ("include/nvPTXCompiler.h",)),
    "nvrtc": Component("cuda-nvrtc-dev", "nvrtc", ("include/nvrtc.h",)),
    "nvtx": Component("cuda-nvtx-dev", "nvtx", ("include/nvtx3", "include/nvToolsExt.h")),
    "profiler-api": Component("cuda-profiler-api", "profiler", ("include/cuda_profiler_api.h",)),
    "sanitizer": Component("cuda-sanitizer-api", "sanitizer", ("bin/compute-sanitizer",)),
}

# Static libraries that slim toolkits lack. The pattern's group is the shared library's name.
STATIC_LIBRARY = (
    r"(cublas(?:Lt)?|cufftw?|cufile|cupti|curand|cusolver|cusparse|npp[a-z]+|nvJitLink|nvjpeg"
    r"|nvrtc(?:-builtins)?)_static(?:_nocallback)?"
)


@dataclass(frozen=True)
class Library:
    """A component that is versioned apart from the toolkit, and built for each CUDA major."""

    title: str
    packages: tuple[str, ...]  # on conda-forge: the main package, then its subpackages
    wheel: str  # its wheel's name, without the CUDA major version at the end
    macros: str  # the header's macros for the major, minor and patch version
    loaded_is_same: str  # a C++ test that the loaded library has the header's version
    opens: tuple[str, ...] = ()  # the toolkit's components that it loads at run time


LIBRARIES = {
    "cudnn": Library(
        "cuDNN",
        ("cudnn", "libcudnn", "libcudnn-dev"),
        "nvidia-cudnn-cu",
        "CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL",
        "cudnnGetVersion() == CUDNN_VERSION",
        ("cublas", "nvrtc"),
    ),
    "nccl": Library(
        "NCCL",
        ("nccl",),
        "nvidia-nccl-cu",
        "NCCL_MAJOR, NCCL_MINOR, NCCL_PATCH",
        "[] { int code = 0; ncclGetVersion(&code); return code; }() == NCCL_VERSION_CODE",
    ),
}
