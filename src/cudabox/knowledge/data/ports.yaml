# What CUDA and CCCL removed or changed, and how `fix` ports a source. docs/patches.md lists the keys.
# After the release notes of CUDA 12.0 and 13.0, and CCCL's guide for migrating to 3.0.

# Calls with other parameters. `insert`, `location` and `drop` count the old arguments from 0.
- {call: cuCtxCreate, arguments: [3], insert: {1: 'NULL'}, since: '13.0'}
- {call: cuCtxCreate_v2, arguments: [3], to: cuCtxCreate, insert: {1: 'NULL'}, since: '13.0'}
- {call: cuGetProcAddress, arguments: [4], insert: {4: 'NULL'}, since: '12.0'}
- {call: cudaMemAdvise, arguments: [4], location: 3, since: '13.0'}
- {call: cuMemAdvise, arguments: [4], location: 3, since: '13.0'}
- {call: cudaMemPrefetchAsync, arguments: [3, 4], location: 2, insert: {3: '0'}, since: '13.0'}
- {call: cuMemPrefetchAsync, arguments: [4], location: 2, insert: {3: '0'}, since: '13.0'}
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
- {call: cudaStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v2, arguments: [6], to: '{unversioned}', insert: {5: 'NULL'}, since: '13.0'}
- {call: cudaStreamGetCaptureInfo_v2, arguments: [2, 3, 4, 5], to: cudaStreamGetCaptureInfo, since: '13.0'}
- {call: cudaMemcpyBatchAsync cuMemcpyBatchAsync, arguments: [9], drop: [7], since: '13.0', note: 'from CUDA 13 on, a batched copy does not tell which of its copies failed'}
- {call: cudaMemcpy3DBatchAsync cuMemcpy3DBatchAsync, arguments: [5], drop: [2], since: '13.0', note: 'from CUDA 13 on, a batched copy does not tell which of its copies failed'}
- {call: cudaGraphInstantiate cuGraphInstantiate, arguments: [5], drop: [2, 3, 4], insert: {5: '0'}, since: '12.0', note: 'from CUDA 12 on, instantiating a graph fills no error node and no log'}
- {call: cuGraphInstantiate_v2, arguments: [5], to: cuGraphInstantiate, drop: [2, 3, 4], insert: {5: '0'}, since: '12.0', note: 'from CUDA 12 on, instantiating a graph fills no error node and no log'}
- {call: __shfl __shfl_up __shfl_down __shfl_xor, arguments: [2, 3], to: '{name}_sync', insert: {0: '0xffffffffu'}, whole-warp: true, by-hand: &mask 'call its _sync form, with the mask of the threads that come here. Take that with __ballot_sync before they branch: a full mask in a branch can hang the GPU'}
- {call: __ballot __any __all, arguments: [1], to: '{name}_sync', insert: {0: '0xffffffffu'}, whole-warp: true, by-hand: *mask}

# Names with a successor. It is `::cuda`, since projects, Thrust and PyTorch have a `cuda` too.
- {name: cudaThreadSynchronize, to: cudaDeviceSynchronize}
- {name: cudaThreadExit, to: cudaDeviceReset}
- {name: cudaThreadGetLimit, to: cudaDeviceGetLimit}
- {name: cudaThreadSetLimit, to: cudaDeviceSetLimit}
- {name: cudaThreadGetCacheConfig, to: cudaDeviceGetCacheConfig}
- {name: cudaThreadSetCacheConfig, to: cudaDeviceSetCacheConfig}
- {name: nvrtcGetNVVM, to: nvrtcGetLTOIR, guard: CUDA_VERSION >= 13000}
- {name: nvrtcGetNVVMSize, to: nvrtcGetLTOIRSize, guard: CUDA_VERSION >= 13000}
- {name: cudaGetDeviceProperties_v2, to: cudaGetDeviceProperties}
- {name: cudaDevAttrMaxTimelineSemaphoreInteropSupported, to: cudaDevAttrTimelineSemaphoreInteropSupported}
- {name: cudaMemAdvise_v2 cudaMemPrefetchAsync_v2 cudaEventElapsedTime_v2 cudaGraphAddDependencies_v2 cudaGraphAddNode_v2 cudaGraphGetEdges_v2 cudaGraphNodeGetDependencies_v2 cudaGraphNodeGetDependentNodes_v2 cudaGraphRemoveDependencies_v2 cudaStreamGetCaptureInfo_v3 cudaStreamUpdateCaptureDependencies_v2 cudaSignalExternalSemaphoresAsync_v2 cudaWaitExternalSemaphoresAsync_v2, to: '{unversioned}', since: '13.0'}
- {name: double4 long4 ulong4 longlong4 ulonglong4 make_double4 make_long4 make_ulong4 make_longlong4 make_ulonglong4, to: '{name}_16a', since: '13.0'}
- {name: 'cub::max', to: '::cuda::std::max', include: cuda/std/functional, since: '13.0'}
- {name: 'cub::Swap', to: '::cuda::std::swap', include: cuda/std/utility, since: '13.0'}
- {name: 'cub::LaneId', to: '::cuda::ptx::get_sreg_laneid', include: cuda/ptx, since: '13.0'}
- {name: 'cub::WarpId', to: '::cuda::ptx::get_sreg_warpid', include: cuda/ptx, since: '13.0'}
- {name: 'cub::LaneMaskLt', to: '::cuda::ptx::get_sreg_lanemask_lt', include: cuda/ptx, since: '13.0'}
- {name: 'cub::LaneMaskLe', to: '::cuda::ptx::get_sreg_lanemask_le', include: cuda/ptx, since: '13.0'}
- {name: 'cub::LaneMaskGt', to: '::cuda::ptx::get_sreg_lanemask_gt', include: cuda/ptx, since: '13.0'}
- {name: 'cub::LaneMaskGe', to: '::cuda::ptx::get_sreg_lanemask_ge', include: cuda/ptx, since: '13.0'}
- {name: 'cub::CTA_SYNC', to: __syncthreads}
- {name: 'cub::CTA_SYNC_AND', to: __syncthreads_and}
- {name: 'cub::CTA_SYNC_OR', to: __syncthreads_or}
- {name: 'cub::WARP_SYNC', to: __syncwarp}
- {name: 'cub::ThreadTrap', to: __trap}
- {name: 'thrust::not1 thrust::not2', to: 'thrust::not_fn', include: thrust/functional.h, since: '12.8'}
- {name: 'thrust::optional thrust::nullopt thrust::make_optional', to: '::cuda::std::{unqualified}', include: cuda/std/optional, since: '13.0'}
- {name: 'thrust::numeric_limits', to: '::cuda::std::numeric_limits', include: cuda/std/limits}
- {name: 'thrust::remove_cvref thrust::remove_cvref_t thrust::void_t', to: '::cuda::std::{unqualified}', include: cuda/std/type_traits, since: '13.0'}

# Names that get a definition in the file, under the name `to`. In it, NEW is that name.
- {name: 'cub::Sum', to: CubSum, since: '13.0', alias: '::cuda::std::plus<>'}
- {name: 'cub::Difference', to: CubDifference, since: '13.0', alias: '::cuda::std::minus<>'}
- {name: 'cub::Division', to: CubDivision, since: '13.0', alias: '::cuda::std::divides<>'}
- {name: 'cub::Equality', to: CubEquality, since: '13.0', alias: '::cuda::std::equal_to<>'}
- {name: 'cub::Inequality', to: CubInequality, since: '13.0', alias: '::cuda::std::not_equal_to<>'}
# These two give what CUDA 12.9's do where an argument is NaN, or both are zeros.
- name: 'cub::Max'
  to: CubMax
  since: '13.0'
  helper: |
    #if CUDART_VERSION >= 13000
    // CUDA 13 has no OLD, and cuda::maximum treats NaN differently.
    struct NEW {
      template <class A, class B>
      __host__ __device__ auto operator()(const A &a, const B &b) const { return b > a ? b : a; }
    };
    #else
    using NEW = OLD;
    #endif
- name: 'cub::Min'
  to: CubMin
  since: '13.0'
  helper: |
    #if CUDART_VERSION >= 13000
    // CUDA 13 has no OLD, and cuda::minimum treats NaN differently.
    struct NEW {
      template <class A, class B>
      __host__ __device__ auto operator()(const A &a, const B &b) const { return a < b ? a : b; }
    };
    #else
    using NEW = OLD;
    #endif
- name: 'cub::min'
  to: cubMin
  helper: |
    // In place of OLD. Unlike cuda::std::min, it gives b where either is NaN.
    template <class A, class B>
    constexpr __host__ __device__ auto NEW(A a, B b) -> decltype(true ? A(a) : B(b)) { return a < b ? a : b; }
- {template: 'thrust::identity', arguments: [0], to: '::cuda::std::identity', include: cuda/std/functional, since: '13.0'}
- template: 'thrust::identity'
  arguments: [1]
  to: ThrustIdentity
  helper: |
    // In place of OLD. Unlike cuda::std::identity, it converts its argument to T.
    template <class T>
    struct NEW {
      __host__ __device__ T operator()(const T &value) const { return value; }
    };
- name: 'cub::Int2Type'
  to: CubInt2Type
  helper: |
    #if CUDART_VERSION >= 13000
    template <int N> struct NEW { enum { VALUE = N }; };
    #else
    template <int N> using NEW = OLD<N>;
    #endif
- name: 'cub::FpLimits'
  to: CubFpLimits
  helper: |
    #if CUDART_VERSION >= 13000
    #include <cuda/std/limits>
    template <class T> struct NEW {
      static __host__ __device__ T Max() { return ::cuda::std::numeric_limits<T>::max(); }
      static __host__ __device__ T Lowest() { return ::cuda::std::numeric_limits<T>::lowest(); }
    };
    #else
    template <class T> using NEW = OLD<T>;
    #endif
- name: 'cub::DivideAndRoundUp'
  to: cubDivideAndRoundUp
  helper: |
    #if CUDART_VERSION >= 13000
    #include <cuda/cmath>
    template <class N, class D> constexpr __host__ __device__ N NEW(N n, D d) { return ::cuda::ceil_div(n, d); }
    #else
    #define NEW OLD
    #endif
- {name: 'cub::WARP_ALL', to: cubWarpAll, helper: "static inline __device__ int NEW(int vote, unsigned mask) { return __all_sync(mask, vote); }\n"}
- {name: 'cub::WARP_ANY', to: cubWarpAny, helper: "static inline __device__ int NEW(int vote, unsigned mask) { return __any_sync(mask, vote); }\n"}
- {name: 'cub::WARP_BALLOT', to: cubWarpBallot, helper: "static inline __device__ int NEW(int vote, unsigned mask) { return __ballot_sync(mask, vote); }\n"}
- name: 'thrust::system::cuda::experimental::pinned_allocator thrust::cuda::experimental::pinned_allocator'
  to: PinnedAllocator
  include: cuda_runtime_api.h memory new
  helper: |
    // In place of Thrust's pinned_allocator. Its successor has pointers of another type.
    template <class T>
    struct NEW : std::allocator<T> {
      template <class U> struct rebind { typedef NEW<U> other; };
      NEW() {}
      template <class U> NEW(const NEW<U> &) {}
      T *allocate(size_t count, const void * = 0) {
        void *memory;
        if (count > size_t(-1) / sizeof(T) || cudaMallocHost(&memory, count * sizeof(T))) throw std::bad_alloc();
        return static_cast<T *>(memory);
      }
      void deallocate(T *memory, size_t) { cudaFreeHost(memory); }
    };
- name: 'cub::If'
  to: CubIf
  helper: |
    // In place of OLD.
    template <bool, class Then, class Else> struct NEW { typedef Then Type; };
    template <class Then, class Else> struct NEW<false, Then, Else> { typedef Else Type; };
- name: 'cub::Equals'
  to: CubEquals
  helper: |
    // In place of OLD.
    template <class A, class B> struct NEW { enum { VALUE = 0, NEGATE = 1 }; };
    template <class A> struct NEW<A, A> { enum { VALUE = 1, NEGATE = 0 }; };
- {name: CUB_QUOTIENT_FLOOR, helper: "#ifndef OLD\n#define OLD(a, b) ((a) / (b))\n#endif\n"}
- {name: CUB_MAX, helper: "#ifndef OLD\n#define OLD(a, b) ((b) > (a) ? (b) : (a))\n#endif\n"}
- {name: CUB_MIN, helper: "#ifndef OLD\n#define OLD(a, b) ((b) < (a) ? (b) : (a))\n#endif\n"}
- {name: CUB_QUOTIENT_CEILING, helper: "#ifndef OLD\n#define OLD(a, b) (((a) + (b) - 1) / (b))\n#endif\n"}
- {name: CUB_ROUND_UP_NEAREST, helper: "#ifndef OLD\n#define OLD(a, b) (((a) + (b) - 1) / (b) * (b))\n#endif\n"}
- {name: CUB_ROUND_DOWN_NEAREST, helper: "#ifndef OLD\n#define OLD(a, b) ((a) / (b) * (b))\n#endif\n"}

# Templates. {0} is the first of their arguments.
- {template: 'cub::CountingInputIterator', arguments: [1, 2], to: 'thrust::counting_iterator<{0}>', include: thrust/iterator/counting_iterator.h}
- {template: 'cub::ConstantInputIterator', arguments: [1, 2], to: 'thrust::constant_iterator<{0}>', include: thrust/iterator/constant_iterator.h}
- {template: 'cub::DiscardOutputIterator', to: 'thrust::discard_iterator<>', include: thrust/iterator/discard_iterator.h}
- {template: 'cub::TransformInputIterator', arguments: [3, 4], to: 'thrust::transform_iterator<{1}, {2}, {0}, {0}>', include: thrust/iterator/transform_iterator.h}

# Base classes, which are dropped unless the project may need their typedefs.
- base: 'thrust::unary_function'
  to: ThrustUnaryFunction
  helper: |
    template <class A, class R> struct NEW { typedef A argument_type; typedef R result_type; };
- base: 'thrust::binary_function'
  to: ThrustBinaryFunction
  helper: |
    template <class A, class B, class R>
    struct NEW { typedef A first_argument_type; typedef B second_argument_type; typedef R result_type; };

# Fields of cudaDeviceProp, which CUDA 13 has only as attributes.
- {field: clockRate, to: cudaDevAttrClockRate}
- {field: memoryClockRate, to: cudaDevAttrMemoryClockRate}
- {field: computeMode, to: cudaDevAttrComputeMode}
- {field: deviceOverlap, to: cudaDevAttrGpuOverlap}
- {field: kernelExecTimeoutEnabled, to: cudaDevAttrKernelExecTimeout}
- {field: maxTexture1DLinear, to: cudaDevAttrMaxTexture1DLinearWidth}
- {field: singleToDoublePrecisionPerfRatio, to: cudaDevAttrSingleToDoublePrecisionPerfRatio}
- {field: cooperativeMultiDeviceLaunch, to: '0', note: 'CUDA 13 has no cooperative launch across devices, so cooperativeMultiDeviceLaunch counts as 0'}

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
- {call: cuCtxCreate_v3, by-hand: 'call cuCtxCreate, with the affinities and their number in a CUctxCreateParams'}
- {call: cudaLaunchCooperativeKernelMultiDevice, by-hand: 'launch on each device with cudaLaunchCooperativeKernel, and synchronise them with events'}
- {call: cudaSetDoubleForDevice cudaSetDoubleForHost, by-hand: 'remove the call, which has done nothing since sm_13'}
- {name: nppGetStreamContext nppSetStream nppGetStream, by-hand: 'keep an NppStreamContext of your own, with the stream in hStream and the rest from cudaGetDeviceProperties, and pass it to the _Ctx forms'}
- {name: nppGetGpuName nppGetGpuNumSMs nppGetGpuDeviceProperties nppGetMaxThreadsPerBlock nppGetMaxThreadsPerSM nppGetStreamNumSMs nppGetStreamMaxThreadsPerSM, by-hand: 'ask cudaGetDeviceProperties'}
- {name: 'cub::GridBarrier cub::GridBarrierLifetime', by-hand: "launch cooperatively, and use cooperative groups' this_grid().sync()"}
- {call: 'cub::SHFL_IDX_SYNC', by-hand: 'use __shfl_sync, which takes the mask first'}
- {name: 'cub::DeviceSpmv', by-hand: "use cuSPARSE's cusparseSpMV"}
- {name: 'thrust::async', by-hand: 'call the plain algorithm with thrust::cuda::par_nosync'}
- {name: 'thrust::null_type', by-hand: 'thrust::tuple is now variadic, so leave the padding out'}
