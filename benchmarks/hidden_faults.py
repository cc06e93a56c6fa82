"""What a search costs, in clean builds, on 24 files whose three faults hide one another.

nvcc refuses the architecture before it reads a file, and nothing is linked until all compile.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from clock import measured

FILES = 24
CUDA = "13.2"
_MAKEFILE = """\
NVCCFLAGS = -O2 -arch=sm_35
LIBS = -lm
OBJECTS = $(patsubst %.cu,%.o,$(sort $(wildcard *.cu)))

app: $(OBJECTS)
\tnvcc -o $@ $(OBJECTS) $(LIBS)

%.o: %.cu
\tnvcc $(NVCCFLAGS) -c $< -o $@
"""
_PART = """\
__global__ void scale{number}(float *values) {{ values[threadIdx.x] *= {number}; }}
void part{number}(float *values) {{ scale{number}<<<1, 32>>>(values); }}
"""
_USES_THE_DRIVER = "#include <cuda.h>\nint main() { return cuInit(0); }\n"
# `fix` ports a source, and `init` changes none, so it gets a fault that a flag mends.
REMOVED_FUNCTION = "void wait_for_kernels() { cudaThreadSynchronize(); }\n"
DEVICE_LAMBDA = "void make_lambda() { auto twice = [] __device__(int n) { return 2 * n; }; }\n"


def write_project(folder: Path, second_fault: str) -> None:
    folder.mkdir()
    (folder / "Makefile").write_text(_MAKEFILE)
    (folder / "main.cu").write_text(_USES_THE_DRIVER)
    for number in range(1, FILES):
        fault = second_fault if number == FILES - 1 else ""
        (folder / f"part{number:02}.cu").write_text(fault + _PART.format(number=number))
    # Or the step cache would answer for an earlier run of the benchmark.
    (folder / "place").write_text(str(folder))


def _timed(project: Path, out: Path, *arguments: str) -> tuple[float, int]:
    """Return a command's seconds, and how many files it compiled."""
    settings = {"CUDABOX_ENGINE": "bubblewrap", "CUDABOX_GPUS": "none", "CUDABOX_OUT": str(out)}
    command = [sys.executable, "-m", "cudabox", *arguments]
    seconds, _ = measured(command, cwd=project, env=os.environ | settings)
    lines = [line for log in out.rglob("*.log") for line in log.read_text().splitlines()]
    # A command that nvcc refuses for its architecture compiles nothing.
    compiles = sum(" -c " in line for line in lines) - sum("nvcc fatal" in line for line in lines)
    return seconds, compiles


def _compare(name: str, search: tuple[float, int], build: tuple[float, int]) -> None:
    for label, (seconds, compiles) in {name: search, "a clean build": build}.items():
        print(f"  {label:<16}{seconds:6.1f} s {compiles:4} compiles")
    print(f"  {name} takes {search[0] / build[0]:.2f} clean builds", flush=True)


def _provide_toolchain(folder: Path) -> None:
    (folder / "empty").mkdir()
    recipe = {"source": "empty", "matrix": {"cuda": CUDA}, "steps": [{"run": "true"}]}
    (folder / "toolchain.yaml").write_text(json.dumps(recipe))
    _timed(folder, folder / "toolchain", "run", "toolchain.yaml")


def fix(folder: Path) -> None:
    """From the first run to the control run, with the proof between them."""
    _provide_toolchain(folder)
    write_project(project := folder / "project", REMOVED_FUNCTION)
    recipe = {"matrix": {"cuda": CUDA}, "steps": [{"name": "build", "run": "make -j$JOBS"}]}
    (project / "cudabox.yaml").write_text(json.dumps(recipe))
    patch = str(folder / "fix.patch")
    search = _timed(project, folder / "search", "fix", "cudabox.yaml", "--patch", patch)
    subprocess.run(["git", "apply", patch], cwd=project, check=True)
    build = _timed(project, folder / "build", "run", "cudabox.yaml", "--no-cache")
    _compare("fix --patch", search, build)


def init(folder: Path) -> None:
    _provide_toolchain(folder)
    write_project(project := folder / "project", DEVICE_LAMBDA)
    search = _timed(project, folder / "search", "init", "--try", "--cuda", CUDA)
    build = _timed(project, folder / "build", "run", "cudabox.yaml", "--no-cache")
    _compare("init --try", search, build)
