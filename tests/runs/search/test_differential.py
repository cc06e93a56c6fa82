"""Old code on its old toolkit prints what the ported code does, on that toolkit and on a new one.

The programs are in tests/ports. Those that need a GPU are only ported here, and run in tests/gpu.
"""

import ast
import json
from pathlib import Path

import pytest

from cudabox.mend import patching
from cudabox.mend.patching.cpp import Source
from cudabox.mend.patching.ports import all_ports

TESTS = Path(__file__).parents[2]
PROGRAMS = TESTS / "ports"
HOST = "-I$CUDA_HOME/include -I$CUDA_HOME/include/cccl"
WITH_TORCH = (
    "torch=$(python -c 'import sysconfig; print(sysconfig.get_path(\"platlib\"))')/torch; "
    "nvcc --expt-relaxed-constexpr extension.cu gpu_stand_in.cpp -isystem $torch/include "
    "-isystem $torch/include/torch/csrc/api/include -L$torch/lib "
    "-ltorch_cpu -ltorch_cuda -lc10 -lc10_cuda -Xlinker -rpath=$torch/lib,--allow-shlib-undefined"
)
TORCH_NEEDS = ["cublas", "cusparse", "cusolver"]
WITH_HIP = {"os": "debian12", "packages": ["libamdhip64-dev"]}


def cell(cuda, build, **fields):
    return {"source": "src", "matrix": {"cuda": cuda}, "steps": [{"run": build}]} | fields


def cells(old, new, build, **fields):
    return cell(old, build, **fields), cell(new, build, **fields)


# Each program, with its old cell and its new one.
ON_THE_HOST = {
    "runtime.cpp": cells("12.9", "13.2", f"g++ {HOST} -DSTAND_IN runtime.cpp stand_in.cpp"),
    "calls.cpp": cells("12.9", "13.2", f"g++ {HOST} calls.cpp recorder.cpp"),
    "before_12.c": cells(
        "11.8", "12.9", f"gcc {HOST} before_12.c recorder_11.c -ldl", components=["nvtx"]
    ),
    "derived.cpp": cells("12.9", "13.5", f"g++ -std=c++17 {HOST} derived.cpp"),
    "cccl.cu": cells("12.9", "13.2", "nvcc cccl.cu"),
    "pinned.cpp": (
        cell(
            "12.9",
            f"g++ -I/opt/cudabox/tools/include {HOST} pinned.cpp",
            tools=["thrust=1.16.0", "cub=1.16.0"],
        ),
        cell("13.2", f"g++ {HOST} pinned.cpp"),
    ),
    "lto.cpp": cells(
        "12.9",
        "13.2",
        f"g++ {HOST} lto.cpp -L$CUDA_HOME/lib64 -lnvrtc -Wl,-rpath,$CUDA_HOME/lib64",
        components=["nvrtc"],
    ),
    "cub_traits.cu": cells("12.4", "13.2", "nvcc cub_traits.cu"),
    "extension.cu": (
        cell(
            "12.9",
            f"{WITH_TORCH} -w -std=c++14 -D_GLIBCXX_USE_CXX11_ABI=0 -include torch_1_4.h",
            components=TORCH_NEEDS,
            tools=["python=3.9"],
            pip=["torch==1.10.2"],
        ),
        cell(
            "13.2",
            f"{WITH_TORCH} -std=c++20 --Werror deprecated-declarations "
            "-lcusparse -Xlinker -rpath=$CUDA_HOME/lib64",
            components=TORCH_NEEDS,
            pip=["torch==2.16.0", "ninja", "numpy"],
        ),
    ),
}
ON_A_GPU = {
    "resize.c": cells(
        "12.9",
        "13.0",
        f"gcc -Wall -Werror {HOST} resize.c -L$CUDA_HOME/lib64 -lnppig -lcudart",
        components=["npp"],
    ),
    "warps.cu": (
        cell("12.9", "nvcc -arch=compute_60 -c warps.cu"),
        cell("13.0", "nvcc -arch=sm_75 -c warps.cu"),
    ),
}
# For each function that makes edits with no row of a table: programs, and what their patches hold.
CLASSES = {
    "removed_fields": {"runtime.cpp": ["GetAttribute(&clockRate", "deviceAttribute(best"]},
    "debug_synchronous": {"warps.cu": ["12, 6, 0))", "13, 2, 0))"]},
    "derived_ports": {"derived.cpp": ["+#include <thrust/tuple.h>"]},
    "_removed_name": {
        "derived.cpp": ["+#if CUDA_VERSION < 13000", "PFN_cuGetErrorName_v"],
        "before_12.c": ["STREAM_MEM_OPS_V1", "STREAM_WAIT_VALUE_NOR)"],
    },
    "_with_npp_context": {"resize.c": ["nppiResizeSqrPixel_8u_C1R_Ctx("]},
    "_changed_parameters": {"before_12.c": ["(void **)3, 4, NULL)"]},
    "_removed_header": {
        "derived.cpp": ["<thrust/iterator/iterator_traversal_tags.h>", "(<cub/util_compiler.cuh>)"]
    },
    "_get_as_function": {"pinned.cpp": ["thrust::get<0>(pair)", "thrust::get<1>(*pointer)"]},
    "_trait_as_variable": {"derived.cpp": ["is_proxy_reference_v"]},
    "torch_ports": {
        "extension.cu": ["x.scalar_type()", "type.scalarType()", "x.data_ptr<", "-THCState *state"]
    },
    "_without_th_headers": {"extension.cu": ["-#include <THC/THC.h>"]},
}


def edits(port):
    return port.whole_warp or not port.by_hand


def ports_in(program):
    """Return the positions in the tables of the ports that a program needs, outside any `#if`."""
    source = Source((PROGRAMS / program).read_text(), program)
    return {
        at
        for at, port in enumerate(all_ports())
        if edits(port)
        if (port.kind == "header" and f"<{port.name}>" in source.text)
        or any(
            port.has_old_form(use) and not source.conditions_at(use.start)
            for use in source.uses(port.name)
        )
    }


def test_each_name_in_the_tables_has_a_differential_program():
    tested = set().union(*map(ports_in, ON_THE_HOST | ON_A_GPU))
    untested = [e.name for at, e in enumerate(all_ports()) if edits(e) and at not in tested]
    assert untested == ["nvToolsExtOpenCL.h"]  # it needs OpenCL's headers
    on_gpus = (TESTS / "gpu" / "test_real_bundles.py").read_text()
    assert all(f'"{each}"' in on_gpus for each in ON_A_GPU)


def test_each_class_of_port_has_a_differential_program():
    makers = {
        function.name
        for file in Path(patching.__file__).parent.glob("*.py")
        for function in ast.walk(ast.parse(file.read_text()))
        if isinstance(function, ast.FunctionDef)
        for call in ast.walk(function)
        if isinstance(call, ast.Call) and ast.unparse(call.func) in ("Rewrite", "Port")
    }
    of_the_tables, no_ports = {"at", "all_ports"}, {"answers_to", "own_copies"}
    with_a_unit_test = {"own_lerp"}  # which builds and runs its program with g++ alone
    assert makers - of_the_tables - no_ports - with_a_unit_test == set(CLASSES)
    assert all(program in ON_THE_HOST | ON_A_GPU for each in CLASSES.values() for program in each)


def copy_sources(project, fields):
    """Copy only what the build names, since a port depends on a project's other files too."""
    for file in PROGRAMS.iterdir():
        if file.name in fields["steps"][0]["run"].split():
            project.write(f"src/{file.name}", file.read_text())


def port(project, program, new):
    """Save the patch, and check that it has each port that this program is the test of."""
    project.recipe(json.dumps(new))
    done = project.cudabox("fix", "recipe.yaml", "--keep-toolchain", "--patch=fix.patch", "--json")
    assert done.code == 0, done.stderr
    [found] = done.json["fixes"]
    labels = {f"port {all_ports()[at].name}" for at in ports_in(program)}
    assert labels - set(found["change"]["patch"]) == set()
    pieces = [piece for each in CLASSES.values() for piece in each.get(program, ())]
    assert [each for each in pieces if each not in found["patch"]] == []


@pytest.mark.parametrize(
    "program",
    [
        pytest.param(e, marks=() if e == "runtime.cpp" else pytest.mark.thorough)
        for e in ON_THE_HOST
    ],
)
def test_ported_code_prints_with_both_releases_what_the_old_code_did(project, program):
    def output(fields, **more):
        run = {"run": "./a.out 2>/dev/null"}  # THCudaCheck printed its error before it threw
        project.recipe(json.dumps(fields | {"steps": [*fields["steps"], run]} | more))
        done = project.run()
        assert done.code == 0, done.stderr
        return done.log()

    old, new = ON_THE_HOST[program]
    copy_sources(project, old)
    before = output(old)
    port(project, program, new)
    assert [output(each, patches=["fix.patch"]) for each in (old, new)] == [before] * 2


@pytest.mark.thorough
@pytest.mark.parametrize("program", ON_A_GPU)
def test_what_needs_a_gpu_is_ported_and_still_builds_with_the_old_toolkit(project, program):
    old, new = ON_A_GPU[program]
    copy_sources(project, old)
    port(project, program, new)
    project.recipe(json.dumps(old | {"patches": ["fix.patch"]}))
    assert project.run().code == 0


@pytest.mark.thorough
def test_with_hips_headers_ported_code_compiles_to_what_the_old_code_did(project):
    def checksum(**more):
        build = "g++ -D__HIP_PLATFORM_AMD__ -c with_hip.cpp && cksum with_hip.o"
        project.recipe(json.dumps(cell("13.2", build, **WITH_HIP, **more)))
        done = project.run()
        assert done.code == 0, done.log()
        return done.log().splitlines()[-1]

    new = cell("13.2", f"g++ {HOST} -c with_hip.cpp")
    copy_sources(project, new)
    port(project, "with_hip.cpp", new)
    assert checksum(patches=["fix.patch"]) == checksum()


@pytest.mark.thorough
def test_a_kernel_template_of_another_file_links_with_cuda_13_too(project):
    kernel = "template <class T> __global__ void k(T *p)"
    project.write("src/a.cu", f"{kernel} {{ *p = 1; }}\ntemplate __global__ void k<int>(int *);\n")
    project.write("src/b.cu", f"{kernel};\nint main() {{ k<int><<<1, 1>>>(nullptr); }}\n")
    project.write("src/Makefile", "FLAGS = -O2\napp:\n\tnvcc $(FLAGS) a.cu b.cu\n")
    project.recipe(json.dumps(cell("13.2", "make")))
    done = project.cudabox("fix", "recipe.yaml", "--keep-toolchain", "--patch=fix.patch", "--json")
    assert done.code == 0, done.stderr
    patch = done.json["fixes"][0]["patch"]
    assert "-static-global-template-stub=false" in patch
    assert "release 1[3-9]" in patch
