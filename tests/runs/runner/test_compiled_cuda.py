"""A pass says whether any CUDA code was compiled, and a step cannot tell that it is watched."""

import pytest
from support import DOCKER_IF_THOROUGH

KERNEL = "__global__ void k(int *p) { *p = 1; }\nint main() {}\n"
CMAKE = "cmake_minimum_required(VERSION 3.20)\nproject(p CXX CUDA)\n"
SOURCES = {
    "k.cu": KERNEL,
    "sanity_check.cu": KERNEL,
    "calls.cu": "int main() { cudaFree(0); }\n",
    "guarded.cu": "#ifdef USE_CUDA\n__global__ void k() {}\n#endif\nint main() {}\n",
    "kernel.cpp": KERNEL,
    "broken.cu": '__global__ void k() { asm("nonsense;"); }\n',
    "deep.cu": "__global__ void k() {}\nint f() { volatile char b[999]; return b[1]; }\n",
    "host.cpp": "int main() {}\n",
    "real/main.cu": KERNEL,
    "real/CMakeLists.txt": CMAKE + "add_executable(app main.cu)",
    "real/meson.build": "project('p', 'cuda')\nexecutable('app', 'main.cu')",
    "trials/CMakeLists.txt": CMAKE
    + """include(CheckSourceCompiles)
        check_source_compiles(CUDA "__global__ void k() {} int main() {}" WORKS)
        try_compile(OWN ${CMAKE_BINARY_DIR} ${CMAKE_SOURCE_DIR}/../k.cu COPY_FILE tried)
        add_executable(h ../host.cpp)""",
    "trials/meson.build": "project('p', 'cpp', 'cuda')\nexecutable('h', '../host.cpp')",
    "setup.py": """
        import os, setuptools, setuptools.command.build_ext as base
        class Build(base.build_ext):
            def run(self):
                os.makedirs(self.build_lib)
                os.system(f"nvcc -shared -Xcompiler -fPIC,-s k.cu -o {self.build_lib}/k.so")
        setuptools.setup(name="k", py_modules=[], cmdclass={"build_ext": Build},
                         ext_modules=[setuptools.Extension("k", [])])
    """,
}
# Each build, and whether it compiles CUDA code. With None, that cannot be told.
BUILDS = {
    "object": ("nvcc -c k.cu", True),
    "cleaned": ("nvcc k.cu -o /tmp/k && rm /tmp/k", True),
    "ptx": ("nvcc -ptx k.cu -o kernel.txt", True),
    "own-tmpdir": ("mkdir -p t/u && TMPDIR=$PWD/t/u nvcc -c k.cu -o /dev/null && rm -r t", True),
    "in-memory": ("d=/var; TMPDIR=$d/tmp nvcc -c k.cu", True),
    "named-as-a-trial": ("nvcc sanity_check.cu", True),
    "version": ("nvcc --version", False),
    "host-only": ("nvcc -c host.cpp && nvcc host.o", False),
    "falls-back": ("nvcc -c broken.cu || g++ -c host.cpp", False),
    "host-pass-fails": ("! nvcc -Xcompiler -Werror=stack-usage=500 -c deep.cu", None),
    "named-as-device-code": ("g++ -c host.cpp -o gemm-sm_80.o", False),
    "cmake-trials": ("cmake -S trials -B build && cmake --build build", False),
    "own-trial": ("(cat k.cu; echo) >conftest.cu; nvcc -c conftest.cu; rm conftest.*", None),
    "trial-left": ("(cat k.cu; echo) >detect.cu; nvcc detect.cu; g++ host.cpp -o app", None),
    "kernels-left-out": ("nvcc guarded.cu", False),
    "stripped-unseen": ("d=/dev; TMPDIR=$d/shm nvcc k.cu -Xlinker -s", None),
}
FURTHER_BUILDS = {
    "generated": ("(cat k.cu; echo) >made.cu; nvcc -c made.cu", True),
    "kept-files": ("nvcc --keep -c k.cu", True),
    "cubin": ("nvcc -cubin -arch=sm_80 k.cu", True),
    "relocatable": ("nvcc -dc -dlto -arch=sm_80 k.cu", True),
    "host-calls": ("nvcc -c calls.cu", None),
    "generated-program": ("(cat k.cu; echo) >made.cu; nvcc -c made.cu; nvcc made.o", True),
    "renamed": ("cp kernel.cpp kernel.cu; nvcc kernel.cu", True),
    "only-lto": ("nvcc -dc -gencode arch=compute_80,code=lto_80 k.cu", True),
    "host-lto": ("nvcc -c -Xcompiler -flto k.cu", True),
    "empty-ptx": ("nvcc -ptx guarded.cu", None),
    "trial-object-left": ("(cat k.cu; echo) >t.cu; nvcc -c t.cu; g++ host.cpp", None),
    "trial-in-cmake-files": ("mkdir CMakeFiles; nvcc k.cu -o CMakeFiles/detect", False),
    "cmake": ("cmake -S real -B build && cmake --build build && rm -r build", True),
    "meson": ("meson setup build real && ninja -C build", True),
    "wheel": (
        "cp -r . /tmp/c; pip wheel --no-build-isolation --no-index /tmp/c; rm -r /tmp/c",
        True,
    ),
    "meson-trials": ("meson setup build trials && ninja -C build", False),
    "flag-trial": ("echo 'int main() {}' | nvcc -x cu - -o /tmp/t", False),
    "dependencies": ("nvcc -M k.cu", False),
    "asks-the-machine": ("nvcc calls.cu", None),
}


def write_sources(project):
    for name, text in SOURCES.items():
        project.write(name, text)


def answers(done):
    assert set(done.statuses) == {"passed"}, done.stderr
    return {cell["axes"]["build"]: cell["compiled_cuda"] for cell in done.cells.values()}


def write_builds(project, builds, keys):
    write_sources(project)
    for name, (script, _) in builds.items():
        project.write(f"{name}.sh", script)
    project.recipe(f"""
        {keys}
        matrix: {{cuda: 12.9, build: {[*builds]}}}
        steps: [{{run: bash -e $BUILD.sh}}, {{run: ':'}}]
    """)
    return {name: answer for name, (_, answer) in builds.items()}


@DOCKER_IF_THOROUGH
def test_each_cell_says_whether_it_compiled_device_code(on_each_engine):
    expected = write_builds(on_each_engine, BUILDS, "tools: [cmake=3]")
    for _ in ("fresh", "cached"):
        assert answers(on_each_engine.run()) == expected


@pytest.mark.thorough
def test_further_build_systems_and_outputs(project):
    tools = "tools: [cmake=3, meson, ninja, python, pip, setuptools, wheel]"
    expected = write_builds(project, FURTHER_BUILDS, tools)
    assert answers(project.run()) == expected


@pytest.mark.thorough
def test_clang_as_the_cuda_compiler(project):
    clang = "clang++ --cuda-gpu-arch=sm_80 -c"
    builds = {
        "object": (f"{clang} k.cu", True),
        "cleaned": (f"{clang} k.cu && sleep 1 && rm k.o", True),
        "host-only": ("clang++ -c host.cpp", False),
    }
    expected = write_builds(project, builds, "clang: 19\n        components: [curand]")
    assert answers(project.run("--set", "cuda=12.4")) == expected


def test_a_step_that_only_handles_earlier_code_compiled_none(project):
    write_sources(project)
    project.recipe("""
        matrix: {cuda: 12.9}
        steps:
          - run: nvcc -c k.cu; nvcc -ptx k.cu; touch -d 2020-01-01 k.o; tar cf old.tar k.o
          - run: nvcc k.o; cp k.o copy.o; cp k.ptx copy.ptx
          - run: rm k.o copy.o a.out; tar xf old.tar --transform s/k/old/
          - run: nvcc -c k.cu
    """)
    [cell] = project.run().cells.values()
    assert [step["compiled_cuda"] for step in cell["steps"]] == [True, False, False, True]


def test_a_compile_that_made_nothing_is_not_listed(project):
    write_sources(project)
    project.recipe("""
        matrix: {cuda: 12.9}
        steps:
          - run: nvcc -cubin k.cu; ! nvcc -cubin broken.cu
    """)
    [cell] = project.run().cells.values()
    assert cell["steps"][0]["compiled_sources"] == ["k"]


def test_a_makefile_that_hides_the_temporary_files_leaves_it_open(project):
    project.write("k.cu", KERNEL)
    project.write("Makefile", "export TMPDIR = /dev/shm\nall:\n\tnvcc -c k.cu -o /dev/null\n")
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: make}]")
    [cell] = project.run().cells.values()
    assert (cell["status"], cell["compiled_cuda"]) == ("passed", None)


def test_a_program_that_may_call_nvrtc_leaves_it_open(project):
    project.write("a.c", "#include <nvrtc.h>\nint main() { nvrtcCompileProgram(0, 0, 0); }")
    project.recipe("""
        components: [nvrtc]
        setup: image
        matrix: {cuda: 12.9}
        steps:
          - run: cc a.c -I$CUDA_HOME/include -L$CUDA_HOME/lib64 -lnvrtc
          - {run: ./a.out, check: {compiles-cuda: true}}
    """)
    done = project.run()
    assert done.statuses == ["error"]
    assert "cannot tell" in done.json["cells"][0]["reason"]


def test_every_report_says_that_a_passing_cell_compiled_none(project):
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: nvcc --version}]")
    names = ["r.md", "r.xml", "r.html"]
    done = project.run(*(f"--report={name}" for name in names))
    assert done.code == 0
    for text in (done.stderr, *((project.folder / name).read_text() for name in names)):
        assert "no CUDA code was compiled" in text


@pytest.mark.parametrize("caches_compiles", ["false", "true"])
def test_the_check_fails_a_step_that_leaves_cuda_out(project, caches_compiles):
    write_sources(project)
    project.recipe(f"""
        compiler-cache: {caches_compiles}
        matrix: {{cuda: 12.9, file: [k.cu, host.cpp], variant: [1, 2]}}
        steps: [{{run: nvcc -c $FILE, check: {{compiles-cuda: true}}}}]
    """)
    done = project.run()
    assert done.statuses == ["passed", "passed", "failed", "failed"]
    assert "left its CUDA code out" in done.json["cells"][-1]["diagnosis"]["cause"]
