"""The watcher in real programs, with a stand-in for the driver. tests/gpu has the real one."""

import hashlib

import pytest
from drivers import install_driver

from cudabox.model.processors import PROCESSORS
from cudabox.runner.step.command_watch import COMMAND_WATCHER_FOLDER
from cudabox.runner.step.kernel_watch import WATCHER_FOLDER

DRIVER_PROGRAM = r"""
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#define CALL(name, ...) ((int (*)())dlsym(driver, #name))(__VA_ARGS__)
#define IS(name) !strcmp(arguments[1], name)
void *driver;
void crash(void) { CALL(cuLaunchKernel, 700L, 1, 1, 1, 1, 1, 1, 0, 0L, 0L, 11L); }
__attribute__((aligned(16))) static char *cuInit(int namesake) { return calloc(1 << 20, 1); }
int main(int count, char **arguments) {
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (IS("at-exit")) atexit(crash);
    long kernel = IS("crash") || IS("reset") || IS("no-handlers") ? 700 : IS("endless") ? 600 : 0;
    CALL(cuInit, 0);
    *cuInit(0) = 1;
    int threads = IS("block") ? 2048 : 32;
    int status = CALL(cuLaunchKernel, kernel, 3, 2, 1, threads, 1, 1, 0, 0L, 0L, 11L);
    if (IS("reset")) CALL(cuDevicePrimaryCtxReset_v2, 0);
    if (IS("fork") && fork()) wait(0);
    if (IS("no-handlers")) _exit(0);
    return status != IS("block");
}
"""
# The real runtime finds the stand-in lacking, so it refuses every launch.
RUNTIME_PROGRAM = r"""
#include <dlfcn.h>
#include <unistd.h>
#include <thread>
__global__ void kernel() {}
extern "C" void launch() { std::thread([] { kernel<<<5, 7>>>(); cudaGetLastError(); }).join(); }
int main() {
    if (chdir("/")) return 1;
    ((int (*)(int))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"))(0);
    launch();
}
"""


def outcomes(done):
    return {
        cell["axes"]["case"]: (cell["reason"], " ".join(cell["steps"][-1]["not_checked"]))
        for cell in done.cells.values()
    }


@pytest.mark.parametrize("processor", [each.name for each in PROCESSORS])
@pytest.mark.parametrize("folder", [WATCHER_FOLDER, COMMAND_WATCHER_FOLDER], ids=lambda e: e.name)
def test_the_library_was_built_from_todays_sources(folder, processor):
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.[ch]")))
    library = (folder / f"{processor}.so").read_bytes()
    assert hashlib.sha256(sources).hexdigest().encode() in library, "run `make watcher`"
    assert b"GLIBC_" not in library


def test_faults_fail_the_step_and_what_cannot_be_seen_is_said(on_each_engine, tmp_path):
    install_driver(on_each_engine, tmp_path, version="535.1")
    on_each_engine.write("a.c", DRIVER_PROGRAM)
    on_each_engine.recipe("""
        matrix:
          cuda: 12.4
          case: [sound, fork, block, crash, reset, no-handlers, endless, at-exit]
        steps: [{run: cc a.c -ldl, sees: []}, {run: ./a.out $CASE >/dev/null 2>&1, gpu: true}]
    """)
    done = on_each_engine.run()
    assert outcomes(done) == {
        "sound": (None, ""),
        "fork": (None, ""),
        "block": ("a kernel was not launched", ""),
        "crash": ("a kernel crashed on the GPU", ""),
        "at-exit": ("a kernel crashed on the GPU", ""),
        "reset": ("a kernel crashed on the GPU", ""),
        "no-handlers": (
            None,
            "The last kernels of ./a.out were not checked, because it skipped its exit handlers.",
        ),
        "endless": (
            None,
            "Kernels of ./a.out were still running when it ended, and were not checked.",
        ),
    }
    _, _, block, crash, *_ = done.cells.values()
    assert "a grid of (3,2,1) and a block of (2048,1,1)" in done.log(block)
    assert crash["diagnosis"]["rule"] == "illegal-address"
    assert "skipped its exit handlers" in done.stderr


@pytest.mark.parametrize(
    "cuda",
    ["12.4", "13.2", *(pytest.param(v, marks=pytest.mark.thorough) for v in ("11.8", "12.1"))],
)
def test_a_launch_that_the_runtime_refuses_is_seen_wherever_it_is_linked(project, tmp_path, cuda):
    install_driver(project, tmp_path)
    project.write("a.cu", RUNTIME_PROGRAM)
    project.recipe(f"""
        matrix: {{cuda: {cuda}, case: [static, shared, library, stripped]}}
        steps:
          - sees: []
            run: |
              nvcc -c a.cu -Xcompiler -fPIC
              nvcc a.o -o static
              nvcc a.o -o shared -cudart shared -Xlinker -rpath,$CUDA_HOME/lib64
              nvcc a.o -o liba.so -shared
              cc -o library -L. -la -Wl,-rpath,.
              strip static -o stripped
          - {{run: ./$CASE, gpu: true}}
    """)
    done = project.run()
    *seen, stripped = done.cells.values()
    for cell in seen:
        assert cell["reason"] == "a kernel was not launched"
        assert "a grid of (5,1,1) and a block of (7,1,1)" in done.log(cell)
    assert stripped["steps"][1]["not_checked"] == [
        "Launches that the CUDA runtime refuses were not checked in ./stripped, which is stripped."
    ]


def test_a_tool_that_needs_the_same_variable_keeps_it(project, tmp_path):
    install_driver(project, tmp_path)
    refuses = '[ -z "$CUDA_INJECTION64_PATH" ] || ! echo "To run Nsight Compute unset $1"'
    project.write("ncu", f"#!/bin/sh\n{refuses}").chmod(0o755)
    project.write("profile.sh", "./ncu CUDA_INJECTION64_PATH >/dev/null")
    project.write("Makefile", "all: ; ./ncu CUDA_INJECTION64_PATH")
    project.recipe("""
        matrix: {cuda: 12.4, case: [named, hidden, own]}
        steps:
          - {when: {case: named}, run: sh profile.sh, gpu: true}
          - {when: {case: hidden}, run: make, gpu: true}
          - when: {case: own}
            env: {CUDA_INJECTION64_PATH: /work/tool.so}
            run: test $CUDA_INJECTION64_PATH = /work/tool.so
            gpu: true
    """)
    done = project.run()
    assert done.statuses == ["passed"] * 3
    for cell in done.cells.values():
        [said] = [each for step in cell["steps"] for each in step["not_checked"]]
        assert said.startswith("Kernels were not watched")
