import re
import subprocess

import pytest

from cudabox.model.errors import UsageError
from cudabox.project.files import ProjectFiles
from cudabox.project.loose import compiling_only
from cudabox.project.readers.cmake import cmake_commands
from cudabox.project.ways import ways_to_build

KERNEL = "__global__ void k() {}\n"
PROGRAM = KERNEL + "int main() {}\n"
CMAKE = "project(demo CUDA)\n"
CONFIGURE = "cmake -S . -B build -DCMAKE_CUDA_ARCHITECTURES=all-major"
NVCC = "all:\n\tnvcc a.cu\n"


@pytest.fixture
def ways(tmp_path):
    def of(files, **options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        return list(ways_to_build(ProjectFiles(tmp_path, (), lambda: None), **options))

    return of


def commands(draft):
    return [e for step in draft.steps if step.name in ("configure", "build") for e in step.commands]


FIRST_WAYS = {
    "a script's comment ends in a backslash": (
        {"go.sh": "# ARCH=sm_60 \\\nnvcc a.cu -o a\n", "a.cu": PROGRAM},
        ("", "bash -e go.sh"),
    ),
    "the default goal also starts the programs": (
        {
            "Makefile": "all: b run\nrun: a\n\t@./a 10\na b: a.cu\n\tnvcc a.cu -o $@\n",
            "a.cu": PROGRAM,
        },
        ("", "make b a"),
    ),
    "examples hold the only kernels": (
        {
            "CMakeLists.txt": 'project(t CXX)\noption(DOCS "" OFF)\noption(DEMOS "(a)" OFF)\n'
            "if((DEMOS) AND UNIX)\n add_subdirectory(demos)\nendif()",
            "demos/CMakeLists.txt": "add_executable(a a.cu)",
            "demos/a.cu": PROGRAM,
        },
        ("", f"{CONFIGURE} -DDEMOS=ON"),
    ),
    "a back end must be named": (
        {
            "CMakeLists.txt": "project(t)\nregister(omp a.cpp)\nregister(cuda a.cu)\n"
            'if(NOT DEFINED MODEL)\nendif()\nset(FLAGS "-arch=${CARD}")',
            "a.cu": PROGRAM,
        },
        ("", "cmake -S . -B build -DMODEL=cuda -DCARD=sm_80"),
    ),
    "a back end has its kernels in a header": (
        {
            "CMakeLists.txt": "project(t)\nregister(cuda CUDA k.hpp)\nif(NOT DEFINED MODEL)\n"
            'endif()\nset(FLAGS "-arch=${CARD}")\nenable_language(CUDA)',
            "k.hpp": "__device__ int n;\n" + KERNEL,
            "main.cpp": '#include "k.hpp"\nint main() {}\n',
        },
        ("", "cmake -S . -B build -DMODEL=cuda -DCARD=sm_80"),
    ),
    "a makefile wraps meson": (
        {
            "Makefile": "all:\n\tmeson setup lib/build lib -Dcuda=true",
            "lib/meson.build": "project('a', 'cuda')",
            "lib/a.cu": PROGRAM,
        },
        ("lib", "meson setup build"),
    ),
    "the default goal is for another GPU": (
        {
            "Makefile": "amd:\n\thipcc a.cpp\ngreen:\n\tnvcc -x cu a.cpp\n",
            "a.cpp": "k<<<1, 1>>>();",
        },
        ("", "make green"),
    ),
    "an object's rule comes first": (
        {"Makefile": "a.o: a.cu\n\tnvcc -c -arch=sm_$(cap) a.cu\nall: a.o\n", "a.cu": PROGRAM},
        ("", "make cap=80 all"),
    ),
    "make has back ends": (
        {"Makefile": f"ifeq ($(TARGET),cuda)\n{NVCC}endif\n", "a.cu": PROGRAM},
        ("", "make TARGET=cuda"),
    ),
    "the makefile has another name": (
        {"Makefile.gpu": NVCC, "Makefile.win": NVCC, "a.cu": PROGRAM},
        ("", "make -f Makefile.gpu"),
    ),
    "settings are to be copied": (
        {"Makefile": f"include my.cfg\n{NVCC}", "my.cfg.example": "", "a.cu": PROGRAM},
        ("", "cp my.cfg.example my.cfg"),
    ),
    "the build has a folder of its own": (
        {"Release/makefile": "a:\n\tnvcc ../a.cu\n", "a.cu": PROGRAM},
        ("Release", "make"),
    ),
    "the folder with most kernels": (
        {"a/Makefile": NVCC, "a/a.cu": PROGRAM, "b/Makefile": NVCC}
        | {"b/a.cu": PROGRAM, "b/b.cu": KERNEL},
        ("b", "make"),
    ),
    "other people's builds come later": (
        {"third_party/x/CMakeLists.txt": CMAKE, "third_party/x/x.cu": KERNEL, "a.cu": PROGRAM},
        ("", "nvcc -arch=all-major a.cu -o a"),
    ),
    "a script": ({"go.sh": "nvcc a.cu -o a", "a.cu": PROGRAM}, ("", "bash -e go.sh")),
    "cargo": (
        {"Cargo.toml": "[features]\ncuda = []", "a.cu": KERNEL},
        ("", "cargo build --release -j $JOBS --features cuda"),
    ),
    "setup.py has another name": (
        {"setup_cuda.py": "setup(ext_modules=[CUDAExtension('a', ['a.cu'])])", "a.cu": KERNEL},
        ("", "cp setup_cuda.py setup.py"),
    ),
}


@pytest.mark.parametrize("case", FIRST_WAYS)
def test_the_first_way_and_the_last(ways, case):
    files, expected = FIRST_WAYS[case]
    found = ways(files)
    assert (found[0].directory, commands(found[0])[0]) == expected
    assert found[-1].kind == "sources"
    assert all(any(step.compiles_cuda for step in each.steps) for each in found)


def test_the_build_above_a_reported_file_comes_first(ways):
    files = {"a/Makefile": NVCC, "a/a.cu": PROGRAM, "b/Makefile": NVCC, "b/a.cu": PROGRAM}
    assert [ways(files, towards=f"{each}/a.cu")[0].directory for each in "ab"] == ["a", "b"]


def test_go_and_fortran_get_their_compilers(ways):
    files = {
        "Makefile": f"{NVCC}\tgo build .\n\tmpif90 p.f90\n",
        "a.cu": KERNEL,
        "p.f90": "",
        "main.go": 'package main\n\n// #include <cufft.h>\nimport "C"\n',
    }
    first = ways(files)[0]
    assert (first.tools, first.components, "gfortran" in first.packages) == (
        ["go"],
        ["cufft"],
        True,
    )


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "README.md",
            "Make sure you have a GPU.\r\nmake sure cuda works\r\n```\r\n$ git clone x && cd x\r\n"
            "$ apt install y\r\n$ make -j 8 CUDA_DIR=/usr/local/cuda-9.0 \\\r\n  SM=<yours>\r\n"
            "$ sudo make install\r\n```",
            ["make -j$JOBS CUDA_DIR=$CUDA_HOME"],
        ),
        (
            ".github/workflows/ci.yml",
            "steps:\n  - run: |\n      mkdir b; cd b\n      cmake .. -DGPU=ON -DT=${{ matrix.t }}\n"
            "      make -j$(nproc) 2>&1 | tee log\n      ./a\n",
            ["mkdir -p b", "cd b", "cmake .. -DGPU=ON", "make -j$JOBS"],
        ),
        (
            "Dockerfile",
            "RUN curl x | sh && make NVCC_FLAGS='-O2; touch x' X=$(touch y)",
            ["make NVCC_FLAGS='-O2; touch x'"],
        ),
        ("README", "Run `nvcc yours.cu`, or:\n  nvcc -O2 a.cu -o a\n", ["nvcc -O2 a.cu -o a"]),
    ],
)
def test_only_the_build_is_taken_from_a_document(ways, name, text, expected):
    found = ways({"Makefile": NVCC, "a.cu": PROGRAM, name: text})
    assert (found[1].found, commands(found[1])) == (f"the commands of {name}", expected)


def test_a_way_round_the_projects_build_says_so(ways):
    files = {"MODULE.bazel": "", "a.cu": KERNEL, "w.cu": f"#include <windows.h>\n{KERNEL}"}
    [only] = ways(files)
    notes = " ".join(only.notes)
    assert "only compiles the files that it names" in notes
    assert "does not test the project's build with Bazel" in notes
    assert "left out: w.cu" in notes


def test_headers_alone_are_compiled(ways):
    [only] = ways({"k.cuh": KERNEL})
    assert "k.cuh | xargs" in commands(only)[0]
    assert "nvcc -x cu" in commands(only)[0]


def test_compiling_the_sources_goes_past_a_failure_and_keeps_names_as_text(ways, tmp_path):
    names = ["-a.cu", "b $(c) '.cu", "d.cu"]
    [command] = commands(ways(dict.fromkeys(names, KERNEL), kind="sources")[0])
    (tmp_path / "nvcc").write_text('#!/bin/sh\ntouch "$5"\ntest "$3" != ./-a.cu\n')
    (tmp_path / "nvcc").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:/usr/bin:/bin", "JOBS": "1"}
    done = subprocess.run(["bash", "-ec", command], cwd=tmp_path, env=variables, check=False)
    assert done.returncode != 0
    assert sorted(each.stem for each in tmp_path.glob("*.o")) == names


def test_empty_submodules_are_named(ways):
    modules = {".gitmodules": "[submodule]\n\tpath = full\n[submodule]\n\tpath = lib/gone\n"}
    with pytest.raises(UsageError, match="submodules are empty: lib/gone\\."):
        ways(modules | {"full/x": ""})
    assert "submodules are empty: lib/gone." in ways({"a.cu": PROGRAM})[0].notes[-1]


def test_the_options_of_a_build_can_be_flipped(ways):
    lists = f'{CMAKE}option(GUI "" ON)\noption(MPI "")\noption(USE_CUDA "" OFF)'
    first = ways({"CMakeLists.txt": lists, "a.cu": PROGRAM})[0]
    assert [each.word for each in first.switches] == ["-DGUI=OFF", "-DMPI=ON"]
    assert first.takes_switches == commands(first)[0] == f"{CONFIGURE} -DUSE_CUDA=ON"


def test_cmake_commands_with_nested_parentheses_and_comments():
    text = 'if((A AND (B OR (C))) # )\n  AND "(")\n#[[\nset(OLD 1)\n]]\nset(X \\()\nendif()\nbad(\n'
    assert [each["name"] for each in cmake_commands(text)] == ["if", "set", "endif"]


@pytest.mark.parametrize(("default", "expected"), [("OFF", []), ("ON", ["cufft"])])
def test_no_component_for_an_option_that_is_off(ways, default, expected):
    lists = (
        f'{CMAKE}option(FOURIER "" {default})\nadd_executable(a a.cu)\n'
        "if(FOURIER)\n  target_link_libraries(a CUDA::cufft CUDA::curand)\nendif()\n"
    )
    code = f"#include <curand.h>\n#ifdef FOURIER\n#include <cufft.h>\n#endif\n{PROGRAM}"
    assert ways({"CMakeLists.txt": lists, "a.cu": code})[0].components == [*expected, "curand"]


def test_only_so_many_programs_and_files_are_built(ways):
    found = ways({f"p{n}.cu": PROGRAM for n in range(61)})
    loose, sources = (" ".join(commands(each)) for each in (found[0], found[-1]))
    assert [len(set(re.findall(r"p\d+\.cu", each))) for each in (loose, sources)] == [12, 60]
    assert "12 of 61 programs" in " ".join(found[0].notes)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ({"mpi": "MPI", "mpi-cuda": "both"}, " --enable-mpi-cuda"),
        ({"cuda-debug": "", "accel": "use CUDA"}, " --enable-accel"),
        ({"mpi-cuda": "", "cuda": ""}, " --enable-cuda"),
        ({"cuda-fast-math": "", "debug-cuda": ""}, ""),
    ],
)
def test_configures_switch_for_cuda_may_have_any_name(ways, declared, expected):
    text = "".join(f"AC_ARG_ENABLE([{name}], [{about}])\n" for name, about in declared.items())
    first = ways({"configure.ac": text, "a.cu": PROGRAM})[0]
    assert commands(first)[:2] == ["autoreconf --force --install", f"./configure{expected}"]


@pytest.mark.parametrize(
    ("readme", "first"),
    [
        ("./configure --enable-cuda\nautoreconf -i\n./configure", "autoreconf -fi ."),
        ("./autogen.sh\n./configure --enable-cuda", "./autogen.sh"),
    ],
)
def test_configure_is_made_before_a_readme_runs_it(ways, readme, first):
    files = {"configure.ac": "LT_INIT\nAX_CUDA", "autogen.sh": "", "a.cu": PROGRAM}
    draft = ways(files | {"README": f"{readme}\nmake\n"}, kind="commands")[0]
    assert commands(draft) == [first, "./configure --enable-cuda", "make"]
    assert {"autoconf", "automake", "libtool", "autoconf-archive"} <= {*draft.packages}


@pytest.mark.parametrize(
    ("usage", "files", "expected"),
    [
        ("", {"README": "./build.sh <n>\n./build.sh clean\n$ sh build.sh 3 'a;b'"}, " 3 'a;b'"),
        ("", {".travis.yml": "- ./build.sh cpu\n- ./build.sh gpu"}, " gpu"),
        (
            "",
            {"README": "Use `all.sh`:\n./all.sh D3 0", "all.sh": 'sh build.sh "$A" "$B"'},
            " D3 0",
        ),
        ("", {"README": "./build.sh\n./build.sh debug"}, ""),
        ("", {"README": "build.sh is what builds it\n./build.sh $(touch x)"}, ""),
        ('echo "Usage: $0 <cpu|cuda> {a|b} [jobs]"', {}, " cuda a"),
        ("# bash build.sh cpu   (the default)\n# bash build.sh gpu   (needs nvcc)", {}, " gpu"),
        ("# usage: build.sh <arch>\n# e.g. ./build.sh sm_80", {}, " sm_80"),
    ],
)
def test_a_script_gets_the_arguments_of_an_example(ways, usage, files, expected):
    first = ways({"build.sh": f"{usage}\nnvcc -D$1 a.cu", "a.cu": PROGRAM} | files)[0]
    assert commands(first) == [f"bash -e build.sh{expected}"]


@pytest.mark.parametrize("place", ["config.cmake", "cmake/config.cmake", "config.cmake.example"])
def test_cuda_is_turned_on_in_cmakes_settings(ways, tmp_path, place):
    lists = "project(a)\ninclude(${CMAKE_SOURCE_DIR}/config.cmake)\ncuda_compile(a a.cu)"
    settings = "set(DEBUG OFF)\nSET(USE_CUDA {})\nset(USE_CUDA_X OFF)\n"
    first = ways({"CMakeLists.txt": lists, place: settings.format("OFF"), "a.cu": PROGRAM})[0]
    subprocess.run(["bash", "-ec", "\n".join(commands(first)[:-2])], cwd=tmp_path, check=True)
    assert (tmp_path / "config.cmake").read_text() == settings.format("ON")


def test_cuda_is_turned_on_in_makes_settings(ways):
    makefile = f"include config.mk\nifneq ($(USE_CUDA),NO)\n{NVCC}endif\n"
    settings = "USE_CUDA = NO\nSKIP_CUDA = 0"
    first = ways({"Makefile": makefile, "config.mk": settings, "a.cu": PROGRAM})[0]
    assert commands(first)[-1] == "make USE_CUDA=YES"


def test_a_python_binding_comes_after_the_build_of_the_cuda(ways):
    setup = "from torch.utils import cpp_extension\nsetup(libraries=['cudart'])"
    found = ways({"setup.py": setup, "Makefile": NVCC, "a.cu": PROGRAM})
    assert [each.kind for each in found[:2]] == ["make", "python"]


def test_a_build_that_reaches_no_cuda_source_is_no_way(ways):
    files = {"c/Makefile": "NVCC = nvcc\na:\n\tcc a.c", "c/a.c": "", "fft/Makefile": NVCC}
    found = ways(files | {"fft/a.cu": "int main() {}"})
    assert [each.directory for each in found if each.kind == "make"] == ["fft"]


def test_a_vendored_build_does_not_stand_for_the_projects_sources(ways):
    vendored = {"vendor/x/Makefile": NVCC, "vendor/x/a.cu": PROGRAM}
    assert ways(vendored)[0].directory == "vendor/x"
    assert [each.kind for each in ways({"own.cu": KERNEL})] == ["loose", "sources"]


def test_a_hello_world_comes_after_a_real_program(ways):
    real = f"#include <cstdio>\n{PROGRAM}" + "void f();\n" * 30
    files = {"a/Makefile": NVCC, "a/a.cu": PROGRAM, "b/Makefile": NVCC, "b/a.cu": real}
    assert ways(files)[0].directory == "b"


def test_files_after_xargs_has_given_up_are_not_left_out():
    command = "printf '%s\\0' a.cu b.cu c.cu | xargs -0 -I{} nvcc -dc {} -o {}.o"
    log = "xargs: nvcc: exited with status 255; aborting"
    assert compiling_only(command, ["a.cu.o"], log)[1] == ["b.cu"]
    assert compiling_only(command, ["a.cu.o"], "")[1] == ["b.cu", "c.cu"]
