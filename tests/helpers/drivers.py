"""A stand-in for NVIDIA's driver, with two GPUs."""

import os
import shutil
import subprocess

import pytest
from support import need

from cudabox.engine.nvidia import host_gpus

UUIDS = [f"GPU-{digit * 8}-{digit * 24}" for digit in "12"]

DRIVER = r"""
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define API __attribute__((aligned(16))) int
API cuInit(unsigned flags) {
    char *tool = getenv("CUDA_INJECTION64_PATH");
    if (tool) ((int (*)(void))dlsym(dlopen(tool, RTLD_NOW), "InitializeInjection"))();
    return access(ALIVE, F_OK) ? 100 : 0;
}
/* One primary context. A kernel is the status that waiting for it gives. */
static int is_active, kernel;
API cuLaunchKernel(long status, int x, int y, int z, int threads, int ty, int tz, int shared,
                   void *stream, void *arguments, long last) {
    if (threads > 1024) return 1;
    is_active = 1, kernel = status;
    return last == 11 ? 0 : 400;
}
API cuDevicePrimaryCtxReset_v2(int device) { return is_active = kernel = 0; }
int cuDevicePrimaryCtxGetState(int device, int *flags, int *active) {
    *active = is_active;
    return 0;
}
API cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &kernel, 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuEventCreate(void **event, int flags) { return 0; }
int cuCtxRecordEvent(void *context, void *event) { return 0; }
int cuEventQuery(void *event) { return kernel; }
int cuDriverGetVersion(int *version) { *version = CUDA; return 0; }
int cuDeviceGetCount(int *count) {
    *count = strchr(getenv("CUDA_VISIBLE_DEVICES"), ',') ? 2 : 1;
    return 0;
}
int cuDeviceGetUuid(char *uuid, int device) {
    const char *names = getenv("CUDA_VISIBLE_DEVICES");
    memset(uuid, ((device ? strchr(names, ',') + 1 : names)[4] - '0') * 0x11, 16);
    return 0;
}
"""


def install_driver(project, folder, works=True, version="580.1", cuda=13000):
    need(shutil.which("cc"), "needs a C compiler")
    if host_gpus():
        pytest.skip("a real driver would be found before the stand-in")
    rows = "".join(f"{n}, {uuid}, Test GPU, 9.0, {version}\n" for n, uuid in enumerate(UUIDS))
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '{rows}'\n")
    (folder / "nvidia-smi").chmod(0o755)
    alive = '-DALIVE="/"' if works else '-DALIVE="/absent"'
    # With no red zone, its functions start as NVIDIA's do, so that the watcher can follow them.
    command = ["cc", "-shared", "-fPIC", "-mno-red-zone", "-Wl,-soname,libcuda.so.1", alive]
    command += [f"-DCUDA={cuda}", "-x", "c", "-"]
    command += ["-o", folder / "libcuda.so.1"]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    project.variables |= {"PATH": f"{folder}:{os.environ['PATH']}", "LD_LIBRARY_PATH": str(folder)}
    project.variables["CUDABOX_GPUS"] = "all"
