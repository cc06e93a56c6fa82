// Counts the warps that a kernel launches, through PAPI's CUDA component.
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <papi.h>

static const char *const EVENT = "cuda:::smsp__warps_launched:stat=sum:device=0";
static const int BLOCKS = 64, THREADS = 256, WARP = 32;

static void fail(const char *what, const char *why) {
    std::fprintf(stderr, "error: %s: %s\n", what, why ? why : "unknown");
    std::exit(1);
}

static void papi(int status, const char *what) {
    if (status != PAPI_OK) fail(what, PAPI_strerror(status));
}

static void runtime(cudaError_t status, const char *what) {
    if (status != cudaSuccess) fail(what, cudaGetErrorString(status));
}

static void driver(CUresult status, const char *what) {
    const char *why = nullptr;
    if (status != CUDA_SUCCESS) cuGetErrorString(status, &why), fail(what, why);
}

__global__ void mark(int *out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 1; }

int main() {
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT) fail("PAPI", "cannot start");

    // The counters belong to the current context.
    CUcontext context;
    driver(cuInit(0), "cuInit");
    driver(cuDevicePrimaryCtxRetain(&context, 0), "cuDevicePrimaryCtxRetain");
    driver(cuCtxSetCurrent(context), "cuCtxSetCurrent");
    int *out;
    runtime(cudaMalloc(&out, BLOCKS * THREADS * sizeof(int)), "cudaMalloc");

    int events = PAPI_NULL;
    papi(PAPI_create_eventset(&events), "PAPI_create_eventset");
    if (int status = PAPI_add_named_event(events, EVENT)) {
        const PAPI_component_info_t *cuda = PAPI_get_component_info(PAPI_get_component_index("cuda"));
        fail(EVENT, cuda && cuda->disabled ? cuda->disabled_reason : PAPI_strerror(status));
    }

    long long warps = 0;
    papi(PAPI_start(events), "PAPI_start");
    mark<<<BLOCKS, THREADS>>>(out);
    runtime(cudaGetLastError(), "launch");
    runtime(cudaDeviceSynchronize(), "kernel");
    papi(PAPI_stop(events, &warps), "PAPI_stop");

    std::printf("PAPI counted %lld warps\n", warps);
    return warps == BLOCKS * THREADS / WARP ? 0 : 1;
}
