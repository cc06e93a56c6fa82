"""The parts of a toolkit that a recipe can ask for by name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Component:
    package: str  # on conda-forge
    files: tuple[str, ...]  # patterns; an installed toolkit has the component if one matches


CORE = {
    "nvcc": Component("cuda-nvcc-impl", ("bin/nvcc",)),
    "cudart": Component("cuda-cudart-dev", ("include/cuda_runtime.h",)),
    "cccl": Component("cuda-cudart-dev", ("include/thrust", "include/cccl")),
    "driver-stubs": Component("cuda-driver-dev", ("lib64/stubs/libcuda.so",)),
}

COMPONENTS = CORE | {
    "cublas": Component("libcublas-dev", ("include/cublas_v2.h",)),
    "cufft": Component("libcufft-dev", ("include/cufft.h",)),
    "cufile": Component("libcufile-dev", ("include/cufile.h",)),
    "cuobjdump": Component("cuda-cuobjdump", ("bin/cuobjdump",)),
    "cupti": Component("cuda-cupti-dev", ("include/cupti.h", "extras/CUPTI/include/cupti.h")),
    "curand": Component("libcurand-dev", ("include/curand.h",)),
    "cusolver": Component("libcusolver-dev", ("include/cusolverDn.h",)),
    "cusparse": Component("libcusparse-dev", ("include/cusparse.h",)),
    "cuxxfilt": Component("cuda-cuxxfilt", ("bin/cu++filt",)),
    "npp": Component("libnpp-dev", ("include/npp.h",)),
    "nvdisasm": Component("cuda-nvdisasm", ("bin/nvdisasm",)),
    "nvfatbin": Component("libnvfatbin-dev", ("include/nvFatbin.h",)),
    "nvjitlink": Component("libnvjitlink-dev", ("include/nvJitLink.h",)),
    "nvjpeg": Component("libnvjpeg-dev", ("include/nvjpeg.h",)),
    "nvml": Component("cuda-nvml-dev", ("include/nvml.h",)),
    "nvprune": Component("cuda-nvprune", ("bin/nvprune",)),
    "nvrtc": Component("cuda-nvrtc-dev", ("include/nvrtc.h",)),
    "nvtx": Component("cuda-nvtx-dev", ("include/nvtx3", "include/nvToolsExt.h")),
    "profiler-api": Component("cuda-profiler-api", ("include/cuda_profiler_api.h",)),
    "sanitizer": Component("cuda-sanitizer-api", ("bin/compute-sanitizer",)),
}
