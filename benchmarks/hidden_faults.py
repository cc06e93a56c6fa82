"""What a search costs, in clean builds, on 24 files whose three faults hide one another.

nvcc refuses the architecture before it reads a file, and nothing is linked until all compile.
"""

import os
import subprocess
from pathlib import Path

from bench import Bench
from clock import measured, print_table

FILES = 24
CUDA = "13.2"
_RECIPE = f"matrix: {{cuda: {CUDA}}}\nsteps: [{{name: build, run: make -j$JOBS}}]\n"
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


def write_project(folder: Path, second_fault: str, is_small: bool) -> None:
    files = 2 if is_small else FILES
    folder.mkdir()
    (folder / "Makefile").write_text(_MAKEFILE)
    (folder / "main.cu").write_text(_USES_THE_DRIVER)
    for number in range(1, files):
        fault = second_fault if number == files - 1 else ""
        (folder / f"part{number:02}.cu").write_text(fault + _PART.format(number=number))


def _timed(bench: Bench, project: Path, *arguments: object) -> tuple[float, int]:
    """Return a command's seconds, and how many files it compiled."""
    out = bench.folder / f"logs-of-{arguments[0]}"
    variables = os.environ | {"CUDABOX_OUT": str(out)}
    seconds, _ = measured(bench.this.command(*arguments), cwd=project, env=variables)
    lines = [line for log in out.rglob("*.log") for line in log.read_text().splitlines()]
    # A command that nvcc refuses for its architecture compiles nothing.
    compiles = sum(" -c " in line for line in lines) - sum("nvcc fatal" in line for line in lines)
    return seconds, compiles


def searches(bench: Bench) -> None:
    """`fix` and `init --try`, each over one clean build of its result"""
    (bench.folder / "empty").mkdir()
    (toolchain := bench.folder / "toolchain.yaml").write_text(f"source: empty\n{_RECIPE}")
    bench.this.provide_toolchains(toolchain)
    rows = []
    for name, search in {"fix": _fix, "init": _init}.items():
        project = bench.folder / name
        seconds, compiles = search(bench, project)
        clean, _ = measured(bench.this.command("run", "cudabox.yaml", "--no-cache"), cwd=project)
        figures = [f"{seconds:.1f}", compiles, f"{clean:.1f}", f"{seconds / clean:.2f}"]
        rows.append([f"`{name}`", *figures])
    print_table(["Search", "Seconds", "Compiles", "A clean build of its result", "Ratio"], rows)


def _fix(bench: Bench, project: Path) -> tuple[float, int]:
    """From the first run to the control run, with the proof between them."""
    write_project(project, REMOVED_FUNCTION, bench.is_small)
    (project / "cudabox.yaml").write_text(_RECIPE)
    patch = bench.folder / "fix.patch"
    cost = _timed(bench, project, "fix", "cudabox.yaml", "--patch", patch)
    subprocess.run(["git", "apply", patch], cwd=project, check=True)
    return cost


def _init(bench: Bench, project: Path) -> tuple[float, int]:
    write_project(project, DEVICE_LAMBDA, bench.is_small)
    return _timed(bench, project, "init", "--try", "--cuda", CUDA)
