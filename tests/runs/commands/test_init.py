"""`init`, then `run`, on a project of each kind, with the habits of real ones."""

import shutil

from support import RECIPES

KERNEL = "__global__ void k(int *p) { *p = 1; }\nint main() { k<<<1, 1>>>(0); cudaFree(0); }\n"


def init_and_run(project, kind, *options, cuda="12.4"):
    """Returns the steps' statuses."""
    wrote = project.cudabox("init", "--json", "--cuda", cuda, *options)
    assert (wrote.code, wrote.json.get("kind")) == (0, kind), wrote.stderr
    done = project.run(recipe="cudabox.yaml")
    assert done.code == 0, wrote.json["recipe"] + done.stderr
    return {step["name"]: step["status"] for step in done.cell["steps"]}


def test_cmake_with_native_an_option_that_is_off_and_a_stale_build(project):
    project.write("a.cu", KERNEL)
    project.write("build/CMakeCache.txt", "CMAKE_HOME_DIRECTORY:INTERNAL=/elsewhere\n")
    project.write("build/generated.cu", "#include <cufft.h>\n")
    lists = """
        cmake_minimum_required(VERSION 3.24)
        project(demo LANGUAGES NONE)
        option(DEMO_WITH_CUDA "Build the kernels (slow)" OFF)
        if(NOT DEMO_WITH_CUDA)
          message(FATAL_ERROR "nothing to build")
        endif()
        set(CMAKE_CUDA_COMPILER /usr/local/cuda-11.8/bin/nvcc)
        set(CMAKE_CUDA_ARCHITECTURES native)
        enable_language(CUDA)
        add_executable(a a.cu)
        enable_testing()
        add_test(NAME a COMMAND a)
    """
    project.write("CMakeLists.txt", lists)
    steps = init_and_run(project, "cmake", "--try")
    assert list(steps.items()) == [
        ("configure", "passed"),
        ("build", "passed"),
        ("test", "not-run"),
    ]
    assert "cufft" not in (project.folder / "cudabox.yaml").read_text()
    assert "native" in (project.folder / "CMakeLists.txt").read_text()


def test_make_in_a_subfolder_with_the_driver_api_an_old_gpu_and_stale_objects(project):
    project.write("my src/k.cu", "__global__ void k() {}\n")
    main = "#include <cuda.h>\n#include <cupti.h>\nint main() { return cuInit(0); }\n"
    project.write("my src/main.cpp", main)
    makefile = [
        "APP = app",
        "$(APP): main.o k.o",
        "\tg++-9 -o $@ $^ -lcuda -lcudart",
        "k.o: k.cu",
        "\t$(CUDA_PATH)/bin/nvcc -gencode arch=compute_35,code=sm_35 -c $<",
    ]
    project.write("my src/Makefile", "\n".join(makefile) + "\n")
    project.write("my src/k.o", "\x7fELF of another machine")
    assert init_and_run(project, "make", "--try") == {"build": "passed", "run": "not-run"}


def test_autotools_with_no_configure_yet(project):
    project.write("a.cu", KERNEL)
    template = """
        AC_INIT([demo], [1])
        AM_INIT_AUTOMAKE([foreign])
        AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda=DIR], [the toolkit])])
        test -x "$with_cuda/bin/nvcc" || AC_MSG_ERROR([no nvcc])
        AC_SUBST([NVCC], [$with_cuda/bin/nvcc])
        AC_CONFIG_FILES([Makefile])
        AC_OUTPUT
    """
    project.write("configure.ac", template)
    project.write("Makefile.am", "noinst_DATA = a\nTESTS = a\na: a.cu\n\t$(NVCC) a.cu -o a\n")
    steps = init_and_run(project, "autotools")
    assert steps == {"configure": "passed", "build": "passed", "test": "not-run"}


def test_loose_files_with_two_programs_and_device_code_across_files(project):
    project.write("my include/square.cuh", "__device__ int square(int x);\n")
    project.write("lib/square.cu", "__device__ int square(int x) { return x * x; }\n")
    uses = '#include "square.cuh"\n' + KERNEL.replace("= 1", "= square(2)")
    project.write("it's one.cu", uses)
    project.write("-two.cpp", "#include <cuda.h>\nint main() { return cuInit(0); }\n")
    assert init_and_run(project, "loose") == {"build": "passed", "run": "not-run"}


def test_a_mex_is_built_and_loaded(project):
    shutil.copytree(RECIPES / "knn-mex", project.folder / "mex files")
    source = project.folder / "mex files/knn.cu"
    source.write_text('#include "matrix.h"\n' + source.read_text())
    steps = init_and_run(project, "mex", cuda="12.9")
    assert steps == {"build": "passed", "load": "passed", "test": "not-run"}

    source.write_text(source.read_text() + "void gone(); void calls() { gone(); }\n")
    assert project.run(recipe="cudabox.yaml").cell["failed_step"] == "load"


def test_the_versions_can_be_had_and_a_file_is_replaced_only_when_told(project):
    project.write("a.cu", "#include <cupti.h>\n" + KERNEL)
    mine = project.write("cudabox.yaml", "mine")
    refused, printed = project.cudabox("init"), project.cudabox("init", "--print")
    assert (refused.code, "--force" in refused.stderr, mine.read_text()) == (2, True, "mine")
    done = project.cudabox("init", "--force", "--json")
    assert mine.read_text() == printed.stdout
    assert done.json["components"] == ["cupti"]
    assert len({version.split(".")[0] for version in done.json["cuda"]}) == 2
    assert project.cudabox("run", "cudabox.yaml", "--dry-run").code == 0
