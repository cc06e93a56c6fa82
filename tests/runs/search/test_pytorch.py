"""Extensions against a real PyTorch, which is 4 GB."""

import json

import pytest
from extensions import write_extension

pytestmark = pytest.mark.thorough

INSTALL = "pip install --verbose --no-build-isolation --no-deps ."
IMPORT = "cd / && python -c 'import torch, demo'"
FOR_12, FOR_13 = "torch==2.10.0", "torch==2.16.0"
# As setuptools' does, it runs setup.py's imports only when asked. An isolated build with no
# network cannot have setuptools itself.
BACKEND = """
    def get_requires_for_build_wheel(config_settings=None):
        import torch
        return []

    def build_wheel(*arguments, **options):
        from setuptools import build_meta
        return build_meta.build_wheel(*arguments, **options)
"""


def recipe(project, *commands, cuda="13.2", torch=FOR_13, architectures="8.0", **keys):
    fields = {
        "pip": [torch, "ninja", "numpy"],
        "env": {"TORCH_CUDA_ARCH_LIST": architectures},
        "matrix": {"cuda": cuda},
        "steps": [{"run": each} for each in commands or (INSTALL, IMPORT)],
    }
    project.recipe(json.dumps(fields | keys))


def fixed(project, rule, *options):
    done = project.cudabox("fix", "recipe.yaml", "--json", *options)
    assert done.json["cell"]["diagnosis"]["rule"] == rule, done.stderr
    assert done.code == 0, done.stderr
    return done.json["fixes"][0]


def test_no_architecture_list(project):
    write_extension(project)
    recipe(project, architectures=None)
    found = fixed(project, "torch-no-architecture-list", "--patch", "fix.patch")
    assert 'setdefault("TORCH_CUDA_ARCH_LIST"' in found["patch"]


def test_an_architecture_that_pytorch_does_not_know(project):
    write_extension(project)
    recipe(project, architectures="8.0;19.7")
    assert "TORCH_CUDA_ARCH_LIST" in fixed(project, "torch-unknown-architecture")["change"]


def test_pytorch_and_the_toolkit_disagree(project):
    write_extension(project)
    recipe(project, torch=FOR_12)
    done = project.cudabox("fix", "recipe.yaml", "--json")
    assert done.json["cell"]["diagnosis"]["rule"].startswith("torch-other-cuda")
    [found] = done.json["fixes"]
    assert (found["change"]["pip"][0] > FOR_12, found["keeps_toolchain"]) == (True, False)


def test_build_isolation(project):
    write_extension(project)
    project.write(
        "pyproject.toml",
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]',
    )
    project.write("backend.py", BACKEND)
    recipe(project, "pip install --no-deps .")
    assert fixed(project, "build-isolation")["change"] == {"PIP_NO_BUILD_ISOLATION": "0"}


def test_a_dialect_that_is_too_old(project):
    write_extension(project, ["-std=c++14"])
    project.write("demo.cu", "#include <ATen/ATen.h>\n" + (project.folder / "demo.cu").read_text())
    recipe(project, cuda="12.8", torch=FOR_12)
    found = fixed(project, "torch-needs-newer-standard", "--patch", "fix.patch")
    assert {line[0] for line in found["patch"].splitlines() if "-std=" in line} == {"-"}


def test_the_other_abi(project):
    write_extension(project, ["-D_GLIBCXX_USE_CXX11_ABI=0"])
    recipe(project)
    done = project.cudabox("fix", "recipe.yaml", "--json", "--patch", "fix.patch")
    assert "C++ ABI" in done.json["cell"]["diagnosis"]["cause"]
    added = [line for line in done.json["fixes"][0]["patch"].splitlines() if "+    flags" in line]
    for_older_toolkits, for_this_one = added
    assert "ABI=0" in for_older_toolkits
    assert "ABI" not in for_this_one


def test_an_extension_that_is_imported_before_pytorch(project):
    write_extension(project)
    recipe(project, INSTALL, "cd / && python -c 'import demo'")
    assert "`import torch` first" in project.run().cell["diagnosis"]["advice"]


def test_a_pytorch_for_the_cpu(project):
    write_extension(project)
    recipe(project, tools=["python=3.12", "pytorch-cpu"], pip=["ninja"])
    assert fixed(project, "torch-has-no-cuda-home")["change"]["pip"][0].startswith("torch==")


def test_a_report_gets_its_pytorch_its_python_and_its_pip_install(project):
    write_extension(project)
    project.write("demo.cu", "__global__ void k(half_t *p) {}")
    report = project.folder.parent / "report.txt"
    report.write_text(
        "PyTorch: 2.10.0+cu128\nPython: 3.12\nCUDA: 12.8\n"
        "When running: pip install --index-url https://example.invalid/simple demo\n\n"
        '/home/me/demo/demo.cu(1): error: identifier "half_t" is undefined\n'
    )
    done = project.cudabox("repro", report, "--source", ".", "--json")
    assert done.json["reproduced"] is True, done.stderr
    assert (done.json["environment"]["torch"], done.json["environment"]["python"]) == (
        "2.10.0",
        "3.12",
    )


def test_an_extension_that_was_built_for_another_pytorch(project):
    write_extension(project)
    # It lacks a function of this PyTorch's, as it would lack one of another release's.
    project.write(
        "demo.cu",
        (project.folder / "demo.cu").read_text()
        + "namespace c10 { void removedSince(int); }\nvoid use() { c10::removedSince(1); }\n",
    )
    recipe(project)
    diagnosis = project.run().cell["diagnosis"]
    assert (diagnosis["kind"], "PyTorch" in diagnosis["cause"]) == ("environment", True)


def test_too_many_jobs_for_the_memory(project):
    write_extension(project)
    # This launcher is killed, as by the kernel, unless ninja runs one compiler at a time.
    killed = '[ "$MAX_JOBS" = 1 ] && exec nvcc "$@"; sh -c \'kill -9 $$\'; exit 137'
    project.write("launcher", f"#!/bin/sh\n{killed}\n").chmod(0o755)
    recipe(project, f"PYTORCH_NVCC=/work/launcher {INSTALL}")
    done = project.cudabox("fix", "recipe.yaml", "--json")
    assert done.json["fixes"][0]["change"] == {"MAX_JOBS": "1"}, done.stderr
