# What PyTorch removed, and how `fix` ports an extension. The keys are those of ports.yaml.
# Each successor is in every PyTorch from 1.8 on, unless its row has an `#if`.

- {name: AT_CHECK, to: TORCH_CHECK}
- {name: AT_WARN, to: TORCH_WARN}
- {name: THAssert, to: TORCH_INTERNAL_ASSERT}
- {call: AT_DISPATCH_ALL_TYPES_AND_HALF, to: AT_DISPATCH_ALL_TYPES_AND, insert: {0: 'at::ScalarType::Half'}}
- {name: 'c10::guts::to_string', to: 'std::to_string', include: string}
- {name: 'c10::guts::make_unique', to: 'std::make_unique', include: memory}
- name: >-
    CHECK_EQ CHECK_NE CHECK_LE CHECK_LT CHECK_GE CHECK_GT CHECK_NOTNULL
    DCHECK_EQ DCHECK_NE DCHECK_LE DCHECK_LT DCHECK_GE DCHECK_GT DCHECK_NOTNULL
  helper: |
    #ifndef OLD  // PyTorch 1.13 renamed it
    #define OLD TORCH_OLD
    #endif
# Each of these did nothing but call its successor.
- name: >-
    torch::linalg::cholesky torch::linalg::det torch::linalg::eigvals torch::linalg::eigvalsh
    torch::linalg::householder_product torch::linalg::inv torch::linalg::matrix_norm
    torch::linalg::matrix_power torch::linalg::matrix_rank torch::linalg::multi_dot
    torch::linalg::norm torch::linalg::pinv torch::linalg::solve torch::linalg::svdvals
    torch::linalg::tensorinv torch::linalg::tensorsolve torch::linalg::vector_norm
  to: 'torch::linalg_{unqualified}'

# TH and THC. Their messages were formats for printf, so only one with no values is ported.
- {call: THError, arguments: [1], to: TORCH_CHECK, insert: {0: 'false'}}
- {call: THArgCheck, arguments: [3], to: TORCH_CHECK, drop: [1]}
- {name: THCudaCheck, to: C10_CUDA_CHECK, include: c10/cuda/CUDAException.h}
- {name: THCudaCheckWarn, to: C10_CUDA_CHECK_WARN, include: c10/cuda/CUDAException.h}
# TORCH_CUDABLAS_CHECK is in every release, but 1.10 does not export the function that it calls.
- name: THCublasCheck
  helper: |
    #if __has_include(<THC/THCGeneral.h>)  // up to PyTorch 1.10
    #include <THC/THCGeneral.h>
    #else
    #include <ATen/cuda/Exceptions.h>
    #define OLD TORCH_CUDABLAS_CHECK
    #endif
- {name: THCusparseCheck, to: TORCH_CUDASPARSE_CHECK, include: ATen/cuda/Exceptions.h}
# at::cuda::ATenCeilDiv is in every release, but up to 1.10 its header needs __CUDA_NO_HALF_OPERATORS__.
- name: THCCeilDiv
  helper: |
    #if __has_include(<ATen/ceil_div.h>)  // PyTorch 1.11 and later
    #include <ATen/ceil_div.h>
    #define OLD at::ceil_div
    #else
    #include <THC/THCDeviceUtils.cuh>
    #endif
- {call: THCState_getCurrentStream, arguments: [1], drop: [0], to: 'at::cuda::getCurrentCUDAStream', include: c10/cuda/CUDAStream.h}
- {call: THCState_getCurrentBlasHandle, arguments: [1], drop: [0], to: 'at::cuda::getCurrentCUDABlasHandle', include: ATen/cuda/CUDAContext.h}
- {call: THCudaMalloc, arguments: [2], drop: [0], to: 'c10::cuda::CUDACachingAllocator::raw_alloc', include: c10/cuda/CUDACachingAllocator.h}
- {call: THCudaFree, arguments: [2], drop: [0], to: 'c10::cuda::CUDACachingAllocator::raw_delete', include: c10/cuda/CUDACachingAllocator.h}

# These need judgement.
- call: THCudaBlas_Sgemm THCudaBlas_Dgemm THCudaBlas_Sgemv THCudaBlas_Dgemv THCudaBlas_SgemmBatched THCudaBlas_SgemmStridedBatched THFloatBlas_gemm THFloatBlas_gemv
  by-hand: 'use at::addmm, at::addmv or at::baddbmm on the tensors, which are row-major where this call was column-major'
- {name: THCudaTensor THCTensor THFloatTensor, by-hand: 'take an at::Tensor, and use its data_ptr<T>(), size() and stride()'}
- {name: THCNumerics, by-hand: 'use the operators and functions of C++, and std::numeric_limits'}
