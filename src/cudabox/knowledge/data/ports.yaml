# What CUDA and CCCL removed or changed, and how `fix` ports a source. docs/fix.md lists the keys.
# After the release notes of CUDA 12.0 and 13.0, and CCCL's guide for migrating to 3.0.

helpers:
  deviceAttribute: |
    static inline int deviceAttribute(enum cudaDeviceAttr attribute, int device) {
      int value = 0;
      cudaDeviceGetAttribute(&value, attribute, device);
      return value;
    }
  deviceWithProperties: |
    static inline int deviceWithProperties(const struct cudaDeviceProp *properties) {
      int device, count = 0;
      cudaGetDeviceCount(&count);
      for (device = 0; device < count; device++) {
        int domain = -1, bus = -1, slot = -1;
        cudaDeviceGetAttribute(&domain, cudaDevAttrPciDomainId, device);
        cudaDeviceGetAttribute(&bus, cudaDevAttrPciBusId, device);
        cudaDeviceGetAttribute(&slot, cudaDevAttrPciDeviceId, device);
        if (domain == properties->pciDomainID && bus == properties->pciBusID &&
            slot == properties->pciDeviceID)
          return device;
      }
      return -1;
    }
  memLocationOf: |
    #if CUDART_VERSION >= 13000
    static inline struct cudaMemLocation memLocationOf(int device) {
      struct cudaMemLocation location;
      location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
      location.id = device == cudaCpuDeviceId ? 0 : device;
      return location;
    }
    #endif
  driverMemLocationOf: |
    #if CUDA_VERSION >= 13000
    static inline CUmemLocation driverMemLocationOf(CUdevice device) {
      CUmemLocation location;
      location.type = device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE;
      location.id = device == CU_DEVICE_CPU ? 0 : device;
      return location;
    }
    #endif

ports:
# Calls with other parameters. `insert`, `wrap` and `drop` count the old arguments from 0.
- {call: cuCtxCreate, arguments: [3], insert: {1: 'NULL'}, since: '13.0'}
- {call: cuGetProcAddress, arguments: [4], insert: {4: 'NULL'}, since: '12.0'}
- {call: cudaMemAdvise, arguments: [4], wrap: {3: memLocationOf}, since: '13.0'}
- {call: cuMemAdvise, arguments: [4], wrap: {3: driverMemLocationOf}, since: '13.0'}
- {call: cudaMemPrefetchAsync, arguments: [3, 4], wrap: {2: memLocationOf}, insert: {3: '0'}, since: '13.0'}
- {call: cuMemPrefetchAsync, arguments: [4], wrap: {2: driverMemLocationOf}, insert: {3: '0'}, since: '13.0'}
- call: cudaGraphAddDependencies cudaGraphRemoveDependencies cudaGraphGetEdges cuGraphAddDependencies cuGraphRemoveDependencies cuGraphGetEdges
  arguments: [4]
  insert: {3: 'NULL'}
  since: '13.0'
- call: cudaGraphNodeGetDependencies cudaGraphNodeGetDependentNodes cuGraphNodeGetDependencies cuGraphNodeGetDependentNodes
  arguments: [3]
  insert: {2: 'NULL'}
  since: '13.0'
- {call: cudaGraphAddNode cuGraphAddNode, arguments: [5], insert: {3: 'NULL'}, since: '13.0'}
- {call: cudaStreamUpdateCaptureDependencies cuStreamUpdateCaptureDependencies, arguments: [3, 4], insert: {2: 'NULL'}, since: '13.0'}
- {call: cudaStreamGetCaptureInfo cuStreamGetCaptureInfo, arguments: [6], insert: {5: 'NULL'}, since: '13.0'}
- {call: cudaStreamGetCaptureInfo_v2, arguments: [6], to: cudaStreamGetCaptureInfo, insert: {5: 'NULL'}, since: '13.0'}
- {call: cudaStreamGetCaptureInfo_v2, arguments: [2, 3, 4, 5], to: cudaStreamGetCaptureInfo, since: '13.0'}
- {call: cudaMemcpyBatchAsync cuMemcpyBatchAsync, arguments: [9], drop: [7], since: '13.0', note: 'from CUDA 13 on, a batched copy does not tell which of its copies failed'}
- {call: cudaMemcpy3DBatchAsync cuMemcpy3DBatchAsync, arguments: [5], drop: [2], since: '13.0', note: 'from CUDA 13 on, a batched copy does not tell which of its copies failed'}
- {call: cudaGraphInstantiate cuGraphInstantiate, arguments: [5], drop: [2, 3, 4], insert: {5: '0'}, since: '12.0', note: 'from CUDA 12 on, instantiating a graph fills no error node and no log'}
- {call: __shfl __shfl_up __shfl_down __shfl_xor, arguments: [2, 3], to: '{name}_sync', insert: {0: '0xffffffffu'}, note: &full-warp 'the mask 0xffffffff assumes that all 32 threads of the warp come to each warp function; check those in branches, and blocks that are no multiple of 32'}
- {call: __ballot __any __all, arguments: [1], to: '{name}_sync', insert: {0: '0xffffffffu'}, note: *full-warp}
- {call: 'cub::WARP_ALL cub::WARP_ANY cub::WARP_BALLOT cub::SHFL_IDX_SYNC', by-hand: 'use __all_sync, __any_sync, __ballot_sync or __shfl_sync, which take the mask first'}

# Names with a successor.
- {name: cudaThreadSynchronize, to: cudaDeviceSynchronize}
- {name: cudaThreadExit, to: cudaDeviceReset}
- {name: cudaThreadGetLimit, to: cudaDeviceGetLimit}
- {name: cudaThreadSetLimit, to: cudaDeviceSetLimit}
- {name: cudaThreadGetCacheConfig, to: cudaDeviceGetCacheConfig}
- {name: cudaThreadSetCacheConfig, to: cudaDeviceSetCacheConfig}
- {name: cudaGetDeviceProperties_v2, to: cudaGetDeviceProperties}
- {name: cudaDevAttrMaxTimelineSemaphoreInteropSupported, to: cudaDevAttrTimelineSemaphoreInteropSupported}
- {name: cudaMemAdvise_v2 cudaMemPrefetchAsync_v2 cudaEventElapsedTime_v2 cudaGraphAddDependencies_v2 cudaGraphAddNode_v2 cudaGraphGetEdges_v2 cudaGraphNodeGetDependencies_v2 cudaGraphNodeGetDependentNodes_v2 cudaGraphRemoveDependencies_v2 cudaStreamGetCaptureInfo_v3 cudaStreamUpdateCaptureDependencies_v2, to: '{unversioned}', since: '13.0'}
- {name: 'cub::Sum', to: 'cuda::std::plus<>', include: cuda/std/functional, since: '13.0'}
- {name: 'cub::Difference', to: 'cuda::std::minus<>', include: cuda/std/functional, since: '13.0'}
- {name: 'cub::Division', to: 'cuda::std::divides<>', include: cuda/std/functional, since: '13.0'}
- {name: 'cub::Equality', to: 'cuda::std::equal_to<>', include: cuda/std/functional, since: '13.0'}
- {name: 'cub::Inequality', to: 'cuda::std::not_equal_to<>', include: cuda/std/functional, since: '13.0'}
- {name: 'cub::Max', to: 'cuda::maximum<>', include: cuda/functional, since: '13.0'}
- {name: 'cub::Min', to: 'cuda::minimum<>', include: cuda/functional, since: '13.0'}
- {name: 'cub::max CUB_MAX', to: 'cuda::std::max', include: cuda/std/functional, since: '13.0'}
- {name: 'cub::min CUB_MIN', to: 'cuda::std::min', include: cuda/std/functional, since: '13.0'}
- {name: 'cub::DivideAndRoundUp CUB_QUOTIENT_CEILING', to: 'cuda::ceil_div', include: cuda/cmath, since: '13.0'}
- {name: CUB_ROUND_UP_NEAREST, to: 'cuda::round_up', include: cuda/cmath, since: '13.0'}
- {name: CUB_ROUND_DOWN_NEAREST, to: 'cuda::round_down', include: cuda/cmath, since: '13.0'}
- {name: 'cub::Swap', to: 'cuda::std::swap', include: cuda/std/utility, since: '13.0'}
- {name: 'cub::LaneId', to: 'cuda::ptx::get_sreg_laneid', include: cuda/ptx, since: '13.0'}
- {name: 'cub::WarpId', to: 'cuda::ptx::get_sreg_warpid', include: cuda/ptx, since: '13.0'}
- {name: 'cub::LaneMaskLt', to: 'cuda::ptx::get_sreg_lanemask_lt', include: cuda/ptx, since: '13.0'}
- {name: 'cub::LaneMaskLe', to: 'cuda::ptx::get_sreg_lanemask_le', include: cuda/ptx, since: '13.0'}
- {name: 'cub::LaneMaskGt', to: 'cuda::ptx::get_sreg_lanemask_gt', include: cuda/ptx, since: '13.0'}
- {name: 'cub::LaneMaskGe', to: 'cuda::ptx::get_sreg_lanemask_ge', include: cuda/ptx, since: '13.0'}
- {name: 'cub::CTA_SYNC', to: __syncthreads}
- {name: 'cub::CTA_SYNC_AND', to: __syncthreads_and}
- {name: 'cub::CTA_SYNC_OR', to: __syncthreads_or}
- {name: 'cub::WARP_SYNC', to: __syncwarp}
- {name: 'thrust::not1 thrust::not2', to: 'thrust::not_fn', include: thrust/functional.h, since: '12.8'}
- {name: 'thrust::optional thrust::nullopt thrust::make_optional', to: 'cuda::std::{unqualified}', include: cuda/std/optional, since: '13.0'}
- {name: 'thrust::numeric_limits', to: 'cuda::std::numeric_limits', include: cuda/std/limits}
- {name: 'thrust::remove_cvref thrust::remove_cvref_t thrust::void_t', to: 'cuda::std::{unqualified}', include: cuda/std/type_traits, since: '13.0'}

# Templates. {0} is the first of their arguments.
- {template: 'cub::CountingInputIterator', to: 'thrust::counting_iterator<{0}>', include: thrust/iterator/counting_iterator.h}
- {template: 'cub::ConstantInputIterator', to: 'thrust::constant_iterator<{0}>', include: thrust/iterator/constant_iterator.h}
- {template: 'cub::DiscardOutputIterator', to: 'thrust::discard_iterator<>', include: thrust/iterator/discard_iterator.h}
- {template: 'cub::TransformInputIterator', to: 'thrust::transform_iterator<{1}, {2}, {0}, {0}>', include: thrust/iterator/transform_iterator.h}
- {template: 'cub::Int2Type', to: 'cuda::std::integral_constant<int, {0}>', include: cuda/std/type_traits, since: '13.0'}
- {template: 'thrust::identity', to: 'cuda::std::identity', include: cuda/std/functional, since: '13.0', note: 'unlike thrust::identity<T>, cuda::std::identity does not convert its argument to T'}
- {base: 'thrust::unary_function thrust::binary_function'}

# Fields of cudaDeviceProp, which CUDA 13 has only as attributes.
- {field: clockRate, to: cudaDevAttrClockRate}
- {field: memoryClockRate, to: cudaDevAttrMemoryClockRate}
- {field: computeMode, to: cudaDevAttrComputeMode}
- {field: deviceOverlap, to: cudaDevAttrGpuOverlap}
- {field: kernelExecTimeoutEnabled, to: cudaDevAttrKernelExecTimeout}
- {field: maxTexture1DLinear, to: cudaDevAttrMaxTexture1DLinearWidth}
- {field: singleToDoublePrecisionPerfRatio, to: cudaDevAttrSingleToDoublePrecisionPerfRatio}
- {field: cooperativeMultiDeviceLaunch, by-hand: 'CUDA 13 has no cooperative launch across devices, so take it for 0'}

# Headers that moved.
- {header: nvToolsExt.h nvToolsExtCuda.h nvToolsExtCudaRt.h nvToolsExtOpenCL.h nvToolsExtSync.h, to: 'nvtx3/{name}'}
- {header: cub/iterator/counting_input_iterator.cuh, to: thrust/iterator/counting_iterator.h}
- {header: cub/iterator/constant_input_iterator.cuh, to: thrust/iterator/constant_iterator.h}
- {header: cub/iterator/discard_output_iterator.cuh, to: thrust/iterator/discard_iterator.h}
- {header: cub/iterator/transform_input_iterator.cuh, to: thrust/iterator/transform_iterator.h}
- {header: thrust/optional.h, to: cuda/std/optional, since: '13.0'}
- {header: thrust/limits.h, to: cuda/std/limits}
- {header: thrust/type_traits/remove_cvref.h thrust/type_traits/void_t.h, to: cuda/std/type_traits, since: '13.0'}
- {header: cuda_texture_types.h cuda_surface_types.h texture_fetch_functions.h surface_functions.h, to: cuda_runtime.h}

# These need judgement.
- {template: texture, by-hand: &textures 'make a cudaTextureObject_t with cudaCreateTextureObject where it was bound, pass it to the kernel, and fetch with tex2D<T>(object, x, y)'}
- {call: cudaBindTexture cudaBindTexture2D cudaBindTextureToArray cudaUnbindTexture, by-hand: *textures}
- {template: surface, by-hand: &surfaces 'make a cudaSurfaceObject_t with cudaCreateSurfaceObject, and pass it to the kernel'}
- {call: cudaBindSurfaceToArray, by-hand: *surfaces}
- {call: cudaGraphExecUpdate cuGraphExecUpdate, arguments: [4], by-hand: 'pass one cudaGraphExecUpdateResultInfo, and read its result and errorNode'}
- {call: cudaLaunchCooperativeKernelMultiDevice, by-hand: 'launch on each device with cudaLaunchCooperativeKernel, and synchronise them with events'}
- {call: cudaSetDoubleForDevice cudaSetDoubleForHost, by-hand: 'remove the call, which has done nothing since sm_13'}
- {template: 'cub::FpLimits', by-hand: 'use cuda::std::numeric_limits, whose functions are max() and lowest()'}
- {name: 'cub::GridBarrier cub::GridBarrierLifetime', by-hand: "launch cooperatively, and use cooperative groups' this_grid().sync()"}
- {name: 'cub::DeviceSpmv', by-hand: "use cuSPARSE's cusparseSpMV"}
- {name: 'thrust::async', by-hand: 'call the plain algorithm with thrust::cuda::par_nosync'}
- {name: 'thrust::null_type', by-hand: 'thrust::tuple is now variadic, so leave the padding out'}
