"""Reports of failures that come of the reporter's machine, and not of the project."""

import shlex

import pytest

KERNEL = "__global__ void k() {}\n"
CMAKE = "cmake_minimum_required(VERSION 3.18)\nproject(p {})\n"
CUDA_LANGUAGE = {"CMakeLists.txt": CMAKE.format("CUDA") + "add_library(k k.cu)\n"}
FIND_CUDA = {
    "CMakeLists.txt": CMAKE.format("CXX")
    + "find_package(CUDA REQUIRED)\ncuda_add_library(k k.cu)\n"
}


def make(command):
    return {"Makefile": f"k.o: k.cu\n\t{command} -c k.cu\n"}


def repro(project, report, files, *options):
    for name, text in ({"k.cu": KERNEL} | files).items():
        project.write(f"source/{name}", text)
    project.write("report.txt", f"CUDA 12.9\n{report}\n")
    return project.cudabox("repro", "report.txt", "--source", "source", "--json", *options).json


def thorough(*values, id):
    return pytest.param(*values, id=id, marks=pytest.mark.thorough)


@pytest.mark.parametrize(
    ("report", "files", "fault"),
    [
        pytest.param("/bin/sh: 1: nvcc: not found", make("nvcc"), "build's PATH", id="path"),
        thorough(
            "make: /usr/local/cuda/bin/nvcc: No such file or directory",
            make("/usr/local/cuda/bin/nvcc"),
            "no CUDA toolkit",
            id="absent",
        ),
        thorough(
            "CMake Error at /usr/share/cmake/Modules/FindCUDA.cmake:700 (message):\n"
            "  Specify CUDA_TOOLKIT_ROOT_DIR",
            FIND_CUDA,
            "no CUDA toolkit",
            id="find-cuda",
        ),
        thorough(
            "-- Check for working CUDA compiler: /usr/local/cuda-12\n"
            "CMake Error: Error required internal CMake variable not set, cmake may not be built "
            "correctly.\nMissing variable is:\n_CMAKE_CUDA_WHOLE_FLAG",
            CUDA_LANGUAGE,
            "CUDACXX",
            id="folder",
        ),
        thorough(
            "<command-line>: fatal error: cuda_runtime.h: No such file or directory",
            make("nvcc"),
            "a link or a copy",
            id="stray",
        ),
        thorough(
            "gcc: error trying to exec 'cc1plus': execvp: No such file or directory",
            make("nvcc"),
            "without its g++",
            id="gcc-alone",
        ),
        thorough(
            "/bin/sh: 1: :/opt/cuda/bin/nvcc: not found",
            make("$(CUDA_HOME)/bin/nvcc"),
            "colon",
            id="list",
        ),
        thorough(
            "k.cu:1:10: fatal error: zlib.h: No such file or directory",
            make("nvcc") | {"k.cu": f"#include <zlib.h>\n{KERNEL}"},
            "`zlib.h` is not installed",
            id="package",
        ),
        thorough(
            "gcc 13\n$ g++ a.cpp\n$ ./a.out\n./a.out: /lib/x86_64-linux-gnu/libstdc++.so.6: "
            "version `GLIBCXX_3.4.32' not found (required by ./a.out)",
            {"a.cpp": "#include <iostream>\nint main() { std::cout << 1; }\n"},
            "libstdc++",
            id="libstdcxx",
        ),
    ],
)
def test_a_supposed_fault_is_named_and_cured_and_gets_no_patch(project, report, files, fault):
    found = repro(project, report, files, "--fix")
    assert found["reproduced"], found["reply"]
    assert fault in found["reason"]
    assert found["supposed"]["cured"]["outcome"] == "passed"
    assert (found["patch"], found["fix"]) == (None, None)
    assert "the step that failed passes" in found["reply"]
    again = project.cudabox(*shlex.split(found["rerun"])[1:], "--json")
    assert again.code == 1


@pytest.mark.thorough
def test_an_error_that_a_sound_machine_has_too_is_the_projects(project):
    report = "make: /opt/cuda-8.0/bin/nvcc: No such file or directory"
    found = repro(project, report, make("/opt/cuda-8.0/bin/nvcc"), "--fix")
    assert (found["reproduced"], found["supposed"]) == (True, None)
    assert "on a machine where" not in found["reply"]
    assert found["fix"] is not None


@pytest.mark.thorough
def test_another_error_may_follow_the_cure(project):
    found = repro(project, "make: nvcc: Command not found", make("nvcc -arch=sm_10"))
    assert "sm_10" in found["supposed"]["cured"]["error"]
    assert "It then fails with another" in found["reply"]


@pytest.mark.thorough
def test_a_build_that_the_fault_does_not_break_decides_nothing(project):
    files = {"Makefile": "all:\n\tg++ -c a.cpp\n", "a.cpp": ""}
    found = repro(project, "$ make\nmake: nvcc: Command not found", files)
    assert (found["reproduced"], found["supposed"]) == (None, None)


@pytest.mark.thorough
def test_a_missing_nvcc_at_another_path_is_not_the_reported_one(project):
    found = repro(project, "make: /opt/cuda-8.0/bin/nvcc: No such file", make("nvcc"))
    assert (found["reproduced"], found["supposed"]) == (None, None)


@pytest.mark.thorough
def test_the_reporters_later_error_is_reproduced_if_a_sound_machine_has_it(project):
    error = 'k.cu(1): error: identifier "scale" is undefined'
    report = f"$ make\nmake: nvcc: Command not found\nEDIT: fixed that.\n{error}"
    found = repro(project, report, make("nvcc") | {"k.cu": "int a = scale;\n"})
    assert (found["reproduced"], found["supposed"]) == (True, None)
    assert found["tried"][-1]["error"] == error


@pytest.mark.thorough
@pytest.mark.parametrize(
    "error",
    [
        "Makefile:3: *** nvcc not found, set CUDA_DIR.  Stop.",
        "k.cu:1:10: fatal error: curand_kernel.h: No such file or directory",
    ],
)
def test_a_pass_does_not_refute_an_error_of_the_machine(project, error):
    assert repro(project, f"$ make\n{error}", make("nvcc"))["reproduced"] is None


def test_a_cell_with_no_toolkit_has_no_such_folder_and_is_not_exported(project):
    project.recipe("""
        setup: no-toolkit
        matrix: {cuda: 12.9}
        steps: [{run: test ! -e /usr/local/cuda}]
        """)
    assert project.run().code == 0
    done = project.cudabox("export", "recipe.yaml")
    assert (done.code, "no-toolkit" in done.stderr) == (2, True), done.stderr
