// For PyTorch 1.10, with what PyTorch had removed by then put back by torch_1_4.h.
#include <ATen/ATen.h>
#include <THC/THC.h>
#include <THC/THCDeviceUtils.cuh>
#include <torch/types.h>
#include <torch/linalg.h>
#include <cstdio>
#include <cublas_v2.h>
#include <cusparse.h>

#define CHECK_FLAT(x) AT_CHECK(x.dim() == 1, #x " has ", x.dim(), " dimensions")

THCState *state;

// With no GPU, only no bytes can be had. gpu_stand_in.cpp has the stream and the handle.
static void from_the_state() {
  void *memory = THCudaMalloc(state, 0);
  THCudaFree(state, memory);
  cudaStream_t stream = THCState_getCurrentStream(state);
  std::printf("%p %p %p\n", memory, stream, THCState_getCurrentBlasHandle(state));
}

static void show(const at::Tensor &x) {
  std::printf("%d %.6g\n", int(x.dim()), at::abs(x).sum().item<double>());
}

static void linear_algebra(const at::Tensor &a) {
  at::Tensor v = a[0];
  show(torch::linalg::cholesky(a));
  show(torch::linalg::det(a));
  show(torch::linalg::eigvals(a));
  show(torch::linalg::eigvalsh(a, "U"));
  show(torch::linalg::householder_product(a, v));
  show(torch::linalg::inv(a));
  show(torch::linalg::matrix_norm(a, 1, {0, 1}, true, at::kDouble));
  show(torch::linalg::matrix_power(a, -2));
  show(torch::linalg::matrix_rank(a, 3.0, false));
  show(torch::linalg::multi_dot({a, a, v}));
  show(torch::linalg::norm(a, at::Scalar(1), c10::nullopt, false, c10::nullopt));
  show(torch::linalg::pinv(a, 0.9, false));
  show(torch::linalg::solve(a, v));
  show(torch::linalg::svdvals(a));
  show(torch::linalg::tensorinv(a, 1));
  show(torch::linalg::tensorsolve(a, v, c10::nullopt));
  show(torch::linalg::vector_norm(a, 3, c10::nullopt, false, c10::nullopt));
}

static void first(const at::Tensor &x) {
  CHECK_FLAT(x);
  THArgCheck(x.numel() > 0, 1, "empty");
  AT_DISPATCH_ALL_TYPES_AND_HALF(x.type(), "first", [&] {
    std::printf("%zu %g\n", sizeof(scalar_t), double(x.data<scalar_t>()[0]));
  });
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static void size_of(const at::Tensor &x) {
  const auto &type = x.type();
  AT_DISPATCH_INTEGRAL_TYPES(type, "first", [&] { std::printf("%zu\n", sizeof(scalar_t)); });
}
#pragma GCC diagnostic pop

template <class F> static void attempt(F f) {
  try {
    f();
  } catch (const std::exception &) {
    std::puts("threw");
  }
}

static void comparisons() {
  int calls = 0, *address = &calls;
  CHECK_EQ(++calls, 1) << "with a message";
  CHECK_NE(++calls, 0);
  CHECK_LE(++calls, 3);
  CHECK_LT(++calls, 5);
  CHECK_GE(++calls, 5);
  CHECK_GT(++calls, 5);
  DCHECK_EQ(++calls, 7);
  DCHECK_NE(++calls, 0);
  DCHECK_LE(++calls, 9);
  DCHECK_LT(++calls, 11);
  DCHECK_GE(++calls, 11);
  DCHECK_GT(++calls, 11);
  DCHECK_NOTNULL(address);
  std::printf("%d\n", *CHECK_NOTNULL(address));
}

int main() {
  comparisons();
  for (auto type : {at::kDouble, at::kHalf, at::kShort, at::kBool})
    attempt([&] { first(at::full({2}, 2.5, type)); });
  for (auto type : {at::kShort, at::kFloat}) attempt([&] { size_of(at::ones({1}, type)); });
  attempt([] { first(at::ones({1, 1})); });
  attempt([] { first(at::ones({0})); });
  attempt([] { AT_WARN("only ", 1, " warning"); });
  attempt([] { THError("no"); });
  attempt([] { THAssert(1 > 2); });
  attempt([] { THCudaCheck(cudaErrorInvalidValue); });
  attempt([] { THCudaCheckWarn(cudaErrorInvalidValue); });
  for (int status : {0, 1}) {
    attempt([=] { THCublasCheck(cublasStatus_t(status)); });
    attempt([=] { THCusparseCheck(cusparseStatus_t(status)); });
  }
  from_the_state();
  linear_algebra(at::eye(2, at::kDouble) + 1.5);
  std::printf("%s %d\n", c10::guts::to_string(-42).c_str(), *c10::guts::make_unique<int>(5));
  int calls = 3;
  std::printf("%d %d\n", THCCeilDiv(-7, 2), THCCeilDiv(7, calls++));
  std::printf("%d\n", calls);
}
