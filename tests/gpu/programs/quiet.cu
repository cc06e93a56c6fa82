// `quiet FAULT [MANNER]` looks at no status and exits with 0, whatever its kernel does.
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <thread>

__global__ void fill(int *p) { if (p) p[threadIdx.x] = 7; }
__global__ void overrun(int *p) { p[threadIdx.x + (1u << 30)] = 7; }
__global__ void talk() { printf("a kernel's words, which only a synchronization prints\n"); }
__global__ void endless(volatile int *p) { while (*p != 1) {} }

std::string fault, manner;

void work() {
    int *p = nullptr, out = 0;
    cudaStream_t stream = nullptr;
    if (manner != "first-call") cudaMalloc(&p, 8192);
    if (manner == "stream") cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    if (fault == "sound") fill<<<1, 32, 0, stream>>>(p);
    if (fault == "block") fill<<<1, 2048, 0, stream>>>(p);
    if (fault == "empty-grid") fill<<<0, 32, 0, stream>>>(p);
    if (fault == "overrun" || fault == "last-call") overrun<<<1, 32, 0, stream>>>(p);
    if (fault == "talk") talk<<<1, 1, 0, stream>>>();
    if (fault == "endless") endless<<<1, 1, 0, stream>>>(p);
    if (fault == "last-call" || fault == "talk" || fault == "endless") return;
    if (manner == "cleared" || manner == "first-call") cudaGetLastError();
    if (manner == "other-error") cudaMalloc(&p, 1ull << 50);
    if (p) cudaMemcpy(&out, p, 4, cudaMemcpyDeviceToHost);
}

int main(int count, char **arguments) {
    fault = arguments[1];
    manner = count > 2 ? arguments[2] : "plain";
    CUcontext context = nullptr;
    if (manner == "own-context" || manner == "destroyed") {
        cuInit(0);
#if CUDA_VERSION >= 13000
        cuCtxCreate(&context, nullptr, 0, 0);
#else
        cuCtxCreate(&context, 0, 0);
#endif
    }
    if (manner == "thread") std::thread(work).join();
    else work();
    if (manner == "reset") cudaDeviceReset();
    if (manner == "destroyed") cuCtxDestroy(context);
    if (manner == "own-context") cuCtxPopCurrent(&context);
    if (manner == "fork" && fork()) wait(nullptr);
    if (manner == "no-handlers") _exit(0);
}
