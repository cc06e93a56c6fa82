"""Patches of build files, proved with real toolkits, compilers and CMake."""

import json
import re
import subprocess

import pytest

KERNEL = "__global__ void k(int *p) { *p = 1; }\n"
CMAKE = "cmake -S . -B out && cmake --build out"
thorough = pytest.mark.thorough


def patched(project, command, files, cuda=("13.2",), **keys):
    """Apply the patch that `fix` finds, and return the lines that it adds."""
    for name, text in files.items():
        project.write(f"src/{name}", text)
    recipe = {"source": "src", "matrix": {"cuda": cuda}, "steps": [{"run": command}]}
    project.recipe(json.dumps(recipe | keys))
    options = ("--keep-toolchain", "--tries", "6", "--patch", "fix.patch")
    done = project.cudabox("fix", "recipe.yaml", *options)
    assert done.code == 0, done.stdout + done.stderr
    subprocess.run(["git", "apply", "../fix.patch"], cwd=project.folder / "src", check=True)
    lines = (project.folder / "fix.patch").read_text().splitlines()
    return [line[1:].strip() for line in lines if line.startswith("+") and line[1:2] != "+"]


def test_each_toolkit_gets_its_own_machine_code_and_ptx(project):
    """The nvcc on PATH is the other toolkit's, so only the build's own can tell them apart."""
    makefile = (
        "GENCODE = -gencode arch=compute_70,code=sm_70 -gencode arch=compute_70,code=compute_70\n"
        "NVCC = $(CUDA_HOME)/bin/nvcc\n"
        "a.o: a.cu\n\t$(NVCC) $(GENCODE) -v -c a.cu\n"
    )
    files = {"Makefile": makefile, "a.cu": KERNEL, "bin/nvcc": "#!/bin/sh\necho release 11.8\n"}
    patched(project, "chmod +x bin/nvcc; PATH=$PWD/bin:$PATH make", files, ["12.9", "13.2"])
    cells = project.cudabox("run", "recipe.yaml", "--json").json["cells"]
    for cell, number in zip(cells, (70, 75), strict=True):
        log = (project.folder / cell["steps"][0]["log"]).read_text()
        assert f"kind=elf,sm={number}" in log
        assert f"kind=ptx,sm={number}" in log


@thorough
def test_a_list_before_the_project_and_only_in_the_file_that_is_used(project):
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nset(CMAKE_CUDA_ARCHITECTURES 60)\n"
        "project(k CUDA)\nadd_library(k k.cu)\n",
        "unused/CMakeLists.txt": "set(CMAKE_CUDA_ARCHITECTURES 60)\n",
        "k.cu": KERNEL,
    }
    assert "set(CMAKE_CUDA_ARCHITECTURES 75)" in patched(project, CMAKE, files, packages=["cmake"])
    assert "unused" not in (project.folder / "fix.patch").read_text()


@thorough
def test_cmakes_own_choice_of_architectures(project):
    lists = (
        "cmake_minimum_required(VERSION 3.18)\nproject(k LANGUAGES CXX CUDA)\n"
        "include(FindCUDA/select_compute_arch)\ncuda_select_nvcc_arch_flags(FLAGS Auto)\n"
        'string(REPLACE ";" " " FLAGS "${FLAGS}")\nstring(APPEND CMAKE_CUDA_FLAGS " ${FLAGS}")\n'
        "add_library(k k.cu)\n"
    )
    added = patched(project, CMAKE, {"CMakeLists.txt": lists, "k.cu": KERNEL}, packages=["cmake"])
    assert len(added) == 3


@thorough
def test_werror_of_a_target_stays_with_the_host_compiler(project):
    lists = (
        "cmake_minimum_required(VERSION 3.20)\nproject(k CUDA)\nadd_library(k k.cu)\n"
        "set(STRICT -Wall -Werror -Wshadow)\ntarget_compile_options(k PRIVATE ${STRICT})\n"
    )
    added = patched(project, CMAKE, {"CMakeLists.txt": lists, "k.cu": KERNEL}, packages=["cmake"])
    assert added == ["set(STRICT -Wall $<$<NOT:$<COMPILE_LANGUAGE:CUDA>>:-Werror> -Wshadow)"]


def test_thrust_is_found_in_its_new_folder(project):
    lists = (
        "cmake_minimum_required(VERSION 3.18)\nproject(t CXX)\nfind_package(CUDAToolkit REQUIRED)\n"
        "find_path(THRUST thrust/version.h HINTS ${CUDAToolkit_INCLUDE_DIRS})\n"
        "include(FindPackageHandleStandardArgs)\nset(thrust_FIND_REQUIRED ON)\n"
        "find_package_handle_standard_args(thrust REQUIRED_VARS THRUST)\n"
    )
    [added] = patched(project, "cmake -B out", {"CMakeLists.txt": lists}, packages=["cmake"])
    assert added.endswith("PATH_SUFFIXES cccl)")


def test_cmake_drops_only_the_flag_that_its_compiler_refuses(project):
    lists = (
        "cmake_minimum_required(VERSION 3.18)\nproject(t CXX)\n"
        "add_compile_options(-O2 -fno-such)\nadd_library(a a.cpp)\n"
    )
    added = patched(project, CMAKE, {"CMakeLists.txt": lists, "a.cpp": ""}, packages=["cmake"])
    assert "if(FLAG_STATUS EQUAL 0)" in added
    # The same guard lets a flag through that the compiler has.
    file = project.folder / "src/CMakeLists.txt"
    file.write_text(file.read_text().replace("-fno-such", "-DTAKEN"))
    project.write("src/a.cpp", "int a = TAKEN;\n")
    assert project.run().code == 0


@thorough
def test_a_project_for_cmake_2_on_cmake_4(project):
    lists = "cmake_minimum_required(VERSION 2.8)\ncmake_policy(SET CMP0026 OLD)\nproject(t NONE)\n"
    added = patched(project, "cmake -B out", {"CMakeLists.txt": lists}, tools=["cmake=4"])
    assert added[:2] == ["cmake_minimum_required(VERSION 3.5)", "if(CMAKE_VERSION VERSION_LESS 4)"]


def test_a_global_in_a_c_header(project):
    files = {
        "Makefile": "CFLAGS = -O2\nmeter: main.o log.o\n\tnvcc $^ -o $@\n",
        "main.c": "int verbosity;\nint main(void) { return verbosity; }\n",
        "log.c": "int verbosity;\n",
    }
    assert patched(project, "make", files) == ["CFLAGS = -O2 -fcommon"]


@thorough
def test_fortran_with_mismatched_arguments(project):
    files = {
        "Makefile": "FC = gfortran\nFLAGS = -O2\na.o: a.f90\n\t$(FC) $(FLAGS) -c a.f90\n",
        "a.f90": "call send(1)\ncall send(1.0)\nend\n",
    }
    assert patched(project, "make", files, packages=["gfortran"]) == ["FLAGS = -O2 -std=legacy"]


def test_the_headers_that_gcc_names(project):
    files = {
        "a.c": 'int f(void) { return strlen("a"); }\n',
        "b.cpp": "#include <cstddef>\nstd::function<void()> f;\nuint8_t b;\n",
    }
    command = "gcc -Werror=implicit-function-declaration -c a.c b.cpp"
    added = patched(project, command, files)
    assert sorted(added) == [f"#include <{e}>" for e in ("cstdint", "functional", "string.h")]


@thorough
def test_a_projects_own_atomic_add(project):
    source = "__device__ double atomicAdd(double *p, double v) { return *p += v; }\n"
    added = patched(project, "nvcc -c a.cu", {"a.cu": source}, ["12.9", "13.2"])
    assert added == ["#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600", "#endif"]


def test_a_library_moves_behind_the_objects(project):
    files = {
        "Makefile": "a: a.o\n\tg++ -L$(CUDA_HOME)/lib64 -lcudart_static a.o -o a\n"
        "a.o: a.cu\n\tnvcc -c a.cu\n",
        "a.cu": f"{KERNEL}int main() {{}}\n",
    }
    assert patched(project, "make", files) == ["g++ -L$(CUDA_HOME)/lib64 a.o -lcudart_static -o a"]


def test_run_names_the_command_that_may_mend_a_failure(project):
    project.write("a.cu", KERNEL)
    project.recipe("matrix: {cuda: [13.2]}\nsteps:\n  - run: nvcc -arch=sm_50 -c a.cu\n")
    assert "cudabox fix recipe.yaml" in project.cudabox("run", "recipe.yaml").stdout
    project.recipe("matrix: {cuda: [13.2]}\nsteps:\n  - run: exit 1\n")
    assert "cudabox fix" not in project.cudabox("run", "recipe.yaml").stdout


@thorough
def test_cmake_with_windows_line_ends_keeps_its_list_for_older_toolkits(project):
    lists = (
        "cmake_minimum_required(VERSION 3.18)\r\nproject(k NONE)\r\n"
        "set(CMAKE_CUDA_ARCHITECTURES 60)\r\nenable_language(CUDA)\r\n"
        'message(STATUS "for ${CMAKE_CUDA_ARCHITECTURES}.")\r\nadd_library(k k.cu)\r\n'
    )
    files = {"CMakeLists.txt": lists, "k.cu": KERNEL}
    patched(project, CMAKE, files, packages=["cmake"])
    text = (project.folder / "src/CMakeLists.txt").read_bytes()
    assert text.count(b"\n") == text.count(b"\r\n") > lists.count("\n")
    recipe = json.loads((project.folder / "recipe.yaml").read_text())
    older = {"matrix": {"cuda": ["11.8", "12.9"]}, "steps": [{"run": "cmake -B out"}]}
    project.recipe(json.dumps(recipe | older))
    cells = project.cudabox("run", "recipe.yaml", "--json").json["cells"]
    assert [each["status"] for each in cells] == ["passed", "passed"]
    assert all("for 60." in (project.folder / e["steps"][0]["log"]).read_text() for e in cells)


@thorough
def test_a_build_file_that_is_not_used_is_listed(project):
    project.write("a.cu", KERNEL)
    project.write("Makefile", "ARCH = -arch=sm_60\r\na.o:\r\n\tnvcc $(ARCH) -c a.cu\r\n")
    project.write("other/CMakeLists.txt", "project(a)\nset(CMAKE_CUDA_ARCHITECTURES 60)\n")
    project.recipe("source: .\nmatrix: {cuda: [13.2]}\nsteps:\n  - run: make\n")
    done = project.cudabox("fix", "recipe.yaml", "--patch", "fix.patch", "--json")
    listed = done.json["fixes"][0]["not_built"]
    assert [(each["file"], each["line"]) for each in listed] == [("other/CMakeLists.txt", 2)]


def test_a_partial_patch_has_no_edit_of_a_file_that_the_build_does_not_read(project):
    old_list = "set(CMAKE_CUDA_ARCHITECTURES 60)\n"
    start = "cmake_minimum_required(VERSION 3.20)\nproject(t CUDA)\n"
    project.write("src/CMakeLists.txt", f"{start}add_subdirectory(used)\n")
    project.write("src/idle/CMakeLists.txt", f"{old_list}add_library(b b.cu)\n")
    project.write("src/used/CMakeLists.txt", f"{old_list}add_library(a a.cu)\n")
    project.write("src/used/a.cu", "__global__ void k() { misspelt(); }\n")
    recipe = {"source": "src", "packages": ["cmake"], "matrix": {"cuda": "13.2"}}
    project.recipe(json.dumps(recipe | {"steps": [{"run": CMAKE}]}))
    options = ("--keep-toolchain", "--tries=2", "--patch=fix.patch", "--json")
    done = project.cudabox("fix", "recipe.yaml", *options)
    lines = (project.folder / done.json["partial_patch_file"]).read_text().splitlines()
    assert [each for each in lines if each.startswith("+++")] == ["+++ b/used/CMakeLists.txt"]
    assert (done.code, [each["name"] for each in done.json["errors_left"]]) == (1, ["misspelt"])


@thorough
def test_meson_keeps_its_flags_for_an_older_toolkit(project):
    build = "project('t', 'cuda')\nstatic_library('a', 'a.cu', cuda_args: ['-O2', '-arch=sm_60'])\n"
    command = "meson setup out && meson compile -v -C out"
    files = {"meson.build": build, "a.cu": KERNEL}
    patched(project, command, files, ("12.9", "13.2"), tools=["meson", "ninja"])
    for cuda, flag in (("12.9", "-arch=sm_60"), ("13.2", "-arch=sm_75")):
        done = project.run("--cell", f"cuda={cuda}")
        assert (done.code, flag in done.log()) == (0, True)


def test_a_source_that_is_a_link_is_ported_in_the_file_that_it_leads_to(project):
    project.write("src/real/kernel.cpp", "")
    (project.folder / "src/step.cpp").symlink_to("real/kernel.cpp")
    (project.folder / "src/a.cpp").symlink_to("step.cpp")
    code = (
        "#include <cuda_runtime.h>\n#define MOVE(p, d) \\\n  cudaMemPrefetchAsync(p, 4, d, 0)\n"
        "void f(int *p, int d) { MOVE(p, d++); }\n"
    )
    added = patched(project, "nvcc -x cu -c a.cpp", {"real/kernel.cpp": code})
    assert "cudaMemPrefetchAsync(p, 4, memLocationOf(d), 0, 0)" in added
    assert "+++ b/real/kernel.cpp" in (project.folder / "fix.patch").read_text()


@pytest.mark.parametrize(
    ("code", "standards"),
    [
        ("#include <optional>\nstd::optional<int> a;\n", {"17"}),
        ("#include <set>\nbool a = std::set<int>().contains(1);\n", {"20"}),
        ("int a = misspelt;\n", set()),
    ],
)
def test_only_the_standard_that_an_error_shows_is_tried(project, code, standards):
    project.write("a.cpp", code)
    project.write("Makefile", "CXXFLAGS = -std=c++14\na.o:\n")
    project.recipe("source: .\nmatrix: {cuda: [13.2]}\nsteps:\n  - run: make\n")
    done = project.cudabox("fix", "recipe.yaml", "--keep-toolchain", "--json")
    changes = json.dumps([each["change"] for each in done.json["tried"]])
    assert set(re.findall(r"(?i)c\+\+(17|20)", changes)) == standards


CUSTOM_COMMANDS = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(t NONE)\nset(A -arch=sm_60)\n"
    "set(BASE $ENV{CUDA_HOME})\nadd_custom_target(k ALL\n"
    "  COMMAND ${BASE}/bin/nvcc ${A} -c ${CMAKE_SOURCE_DIR}/a.cu)\n",
    "meson.build": "project('t')\nnvcc = find_program(get_option('prefix') / 'bin/nvcc')\n"
    "custom_target('k', input: 'a.cu', output: 'a.o', build_by_default: true,\n"
    "  command: [nvcc, '-arch=sm_60', '-c', '@INPUT@'])\n",
}


@thorough
@pytest.mark.parametrize(
    ("name", "command", "keys"),
    [
        ("CMakeLists.txt", CMAKE, {"packages": ["cmake"]}),
        (
            "meson.build",
            "meson setup --prefix $CUDA_HOME out && meson compile -C out",
            {"tools": ["meson", "ninja"]},
        ),
    ],
)
def test_a_custom_command_is_guarded_by_its_own_nvcc(project, name, command, keys):
    files = {
        name: CUSTOM_COMMANDS[name],
        "a.cu": KERNEL,
        "bin/nvcc": "#!/bin/sh\necho release 11.8",
    }
    command = f"chmod +x bin/nvcc; export PATH=$PWD/bin:$PATH; {command}"
    assert any("sm_75" in each for each in patched(project, command, files, **keys))


def test_a_list_that_outputs_are_named_after_is_listed_and_not_edited(project):
    project.write("k.cu", KERNEL)
    rule = "k_%.cubin: k.cu\n\tnvcc -cubin -arch=sm_$* -o $@ $<\n"
    project.write("Makefile", f"SMS ?= 70 80\nall: $(SMS:%=k_%.cubin)\n{rule}")
    project.recipe("source: .\nmatrix: {cuda: [13.2]}\nsteps:\n  - run: make\n")
    done = project.cudabox("fix", "recipe.yaml", "--keep-toolchain", "--json")
    assert (done.code, done.json["fixes"]) == (1, [])
    assert [(e["file"], e["line"], e["name"]) for e in done.json["by_hand"]] == [
        ("Makefile", 1, "70")
    ]
