import subprocess
import sys
from pathlib import Path

import pytest
from python_indexes import Index
from support import open_store

from cudabox.commands.init import check_request, choose_versions, first_recipes
from cudabox.commands.init_remedies import completed
from cudabox.mend.edits import TextEdit, ToolchainEdit
from cudabox.mend.loop import Proposal
from cudabox.model.errors import UsageError
from cudabox.project.draft import STAND_IN_MARK
from cudabox.recipe.reader import read_recipe
from cudabox.report.init import recipe_text, run_command

MAIN = "int main() {}\n"
MEX = '#include "mex.h"\nvoid mexFunction(int a) {}\n'
CMAKE = "project(demo CUDA)\n"


@pytest.fixture
def draft(store, tmp_path):
    """For a project of these files. `steps` has the commands as they are read back."""

    def make(files, kind=None, path=None, cuda=("12.9",)):
        folder = tmp_path / "it: #1"
        folder.mkdir(exist_ok=True)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        first = next(first_recipes(store, folder, path or folder / "cudabox.yaml", kind, cuda))
        found = first.draft
        found.first, found.text = first, recipe_text(first)
        found.recipe = read_recipe(first.path, text=found.text)
        found.runs = {step.name: step.run for step in found.recipe.steps}
        return found

    return make


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ({"CMakeLists.txt": CMAKE, "Makefile": "# nvcc\nall:\n\tnvcc", "a.cu": MAIN}, "cmake"),
        ({"configure": "nvcc", "Makefile": "all:\n\tnvcc"}, "autotools"),
        ({"Makefile": "all:\n\tnvcc a.cu", "third/CMakeLists.txt": CMAKE}, "make"),
        ({"docs/Makefile": "html:\n\tsphinx-build", "a.cu": MAIN}, "loose"),
        ({"a.cpp": "#include <cuda_runtime.h>\n" + MAIN}, "loose"),
        ({"a.cu": MEX, "Makefile": "all:\n\tnvcc -c a.cu\n\t$(MATLAB)/bin/mex a.o"}, "mex"),
        ({"CMakeLists.txt": CMAKE, "a.cu": MAIN, "matlab/wrap.cpp": MEX}, "cmake"),
    ],
)
def test_the_kind(draft, files, kind):
    assert draft(files).kind == kind


@pytest.mark.parametrize(
    ("files", "kind", "said"),
    [
        ({}, None, "the folder is empty"),
        ({"a.c": MAIN, "Makefile": "a: a.c"}, None, "no CUDA project is here"),
        ({".gitignore": "*.cu", "a.cu": MAIN}, None, "no CUDA project is here"),
        ({"a.cu": MAIN}, "cmake", "no project of the kind `cmake`"),
    ],
)
def test_no_project(draft, files, kind, said):
    with pytest.raises(UsageError, match=said):
        draft(files, kind)


def test_bad_options(tmp_path):
    for arguments, said in [
        ((tmp_path / "absent", None, []), "no such folder"),
        ((tmp_path, "cmak", []), "did you mean `cmake`"),
        ((tmp_path, None, ["twelve"]), "not a CUDA version"),
    ]:
        with pytest.raises(UsageError, match=said):
            check_request(*arguments)


def test_components_and_libraries_come_from_code_and_not_from_comments(draft):
    code = """\ufeff#include <cusolverDn.h>\r
        // #include <cufft.h>\r
        #include "curand.h"\r
        #include <zlib.h>\r
        #ifdef WITH_MPI\r
        #include <mpi.h>\r
        #endif\r
        #include <cudnn.h>\r
        #ifdef WITH_NCCL\r
        #include <nccl.h>\r
        #endif\r
        int main() { cublasSgemm(); puts("cusparseCreate()"); cuInit(0); }\r
    """
    found = draft({"a.cu": code, "curand.h": b"/* caf\xe9 */"})
    assert (found.components, found.packages) == (
        ["cublas", "cusolver", "cusparse", "cudnn"],
        ["zlib1g-dev"],
    )
    assert "a.cu -lcublas -lcuda -lcudnn -lz -o a" in found.runs["build"]


def test_components_and_packages_come_from_build_files(draft):
    lists = """
        find_package(ZLIB REQUIRED)
        find_package(OpenCV)
        target_link_libraries(a CUDA::nvml CUDA::nvtx3 ${CUDA_CUFFT_LIBRARIES} curand) # nvjpeg
    """
    found = draft({"CMakeLists.txt": CMAKE + lists})
    assert found.components == ["cufft", "curand", "nvml", "nvtx"]
    assert found.packages == ["cmake", "zlib1g-dev"]
    assert "LIBRARY_PATH" in found.env


@pytest.mark.parametrize(
    ("body", "is_run"),
    [
        ("if (argc < 2) return 1;", False),
        ('if (argc != 3) { puts("FILE N"); exit(1); }', False),
        ("if (argc == 1 || bad(argv)) printUsage();", False),
        ("int n = atoi(argv[1]);", False),
        ("int n = argc < 2 ? 10 : atoi(argv[1]); return 0;", True),
        ("if (argc == 1) { n = 10; } else { n = atoi(argv[1]); } return 0;", True),
        ("if (argc < 2) n = 10; return 0;", True),
        ("if (argc != 2 && argc != 1) return 1;", True),
        ("puts(argv[0]);", True),
    ],
)
def test_a_program_that_wants_arguments_is_not_run_without(draft, body, is_run):
    found = draft({"a.cu": f"int main(int argc, char **argv) {{ {body} }}"})
    assert ("run" in found.runs, "  # - name: run\n" not in found.text) == (is_run, is_run)


def test_the_arguments_of_a_program_that_is_not_built_do_not_matter(draft):
    tool = "int main(int argc, char **argv) { if (argc < 2) return 1; }"
    found = draft({"Makefile": "a: a.cu\n\tnvcc a.cu -o a\n", "a.cu": MAIN, "tool.c": tool})
    assert found.runs["run"] == "./a"


def test_files_with_no_main_are_compiled_and_included_ones_only_once(draft):
    found = draft({"a.cu": '#include "b.cu"', "b.cu": "", "c.cu": "__constant__ int x;"})
    command = "nvcc -arch=all-major -lib a.cu c.cu -o /tmp/common.a"
    assert found.runs == {"build": f"{STAND_IN_MARK}\n{command}\n"}


@pytest.mark.parametrize(
    ("code", "is_relocatable"),
    [
        ("extern __constant__ int x;", True),
        ("__global__ void a() { if (1) { b<<<1, 1>>>(); } }", True),
        ("__global__ void a() { }\nvoid b() { a<<<1, 1>>>(); }", False),
        ("__device__ int f();\n__device__ int f() { return 1; }", False),
    ],
)
def test_relocatable_code_only_where_it_is_needed(draft, code, is_relocatable):
    assert ("-rdc" in draft({"a.cu": code + MAIN}).runs["build"]) == is_relocatable
    assert ("SEPARABLE" in draft({"CMakeLists.txt": CMAKE}).runs["configure"]) == is_relocatable


def test_cmake_programs_downloads_and_a_recipe_elsewhere(draft, tmp_path):
    lists = """
        cmake_minimum_required(VERSION 3.28)
        FetchContent_Declare(x GIT_REPOSITORY https://example.invalid/x)
        add_executable(${PROJECT_NAME} a.cu)
        if(MORE)
          add_executable(more a.cu)
        endif()
        add_subdirectory(tools)
    """
    files = {"CMakeLists.txt": CMAKE + lists, "tools/CMakeLists.txt": "add_executable(t t.cu)"}
    (tmp_path / "elsewhere").mkdir()
    found = draft(files, path=tmp_path / "elsewhere/r.yaml")
    assert (found.runs["run"], found.tools) == ("build/demo\nbuild/tools/t\n", ["cmake=3.28"])
    assert run_command(found.first).endswith("--allow path")
    assert "The build may download" in found.text


def test_make_switches_and_goals(draft):
    makefile = "GPU=0\nall:\nifeq ($(GPU), 1)\nX = nvcc\nendif\nifdef NO_CUDA\nendif\ncheck: all\n"
    assert draft({"Makefile": makefile}).runs == {"build": "make GPU=1", "test": "make GPU=1 check"}


class Catalogue:
    def series(self):
        return ["11.8", "12.1", "12.4", "12.9", "13.0", "13.2", "13.3"]

    def find(self, version):
        return None if version == "13.3" else version

    def is_large(self, version):
        return version == "11.8"


def test_the_draft_takes_no_long_download():
    class OnlyUpTo12(Catalogue):
        def series(self):
            return super().series()[:4]

    assert choose_versions(OnlyUpTo12()) == ["12.1", "12.9"]


def test_the_matrix_has_the_newest_of_two_major_versions():
    assert choose_versions(Catalogue()) == ["12.9", "13.2"]


KERNEL = "__global__ void k() {}\n"
EXTENSION = {
    "setup.py": """
import os, torch
from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
NEEDS = ["einops>=0.7", "torch>=2.4", "other @ https://example.org/other.zip"]
on_gpu = torch.cuda.is_available() or os.getenv("FORCE_CUDA", "0") == "1"
setup(name="demo", install_requires=NEEDS, ext_modules=[CUDAExtension("demo._C", ["k.cu"])])
""",
    "CMakeLists.txt": CMAKE,
    "k.cu": f"#include <ATen/cuda/CUDAContext.h>\n{KERNEL}",
    "tests/test_demo.py": "",
}


@pytest.fixture
def store(tmp_path, server):
    """Its index has three releases of PyTorch, each for its CUDA."""
    index = Index(server)
    for release, needs in {
        "2.3.0": "nvidia-cuda-runtime-cu12==12.9.1",
        "2.8.0": "nvidia-cuda-runtime-cu12==12.8.90",
        "2.11.0": "cuda-toolkit[cublas]==13.0.2",
    }.items():
        path = index.add("torch", release, attributes='data-core-metadata="true"')
        server.routes[f"{path}.metadata"] = [f"Requires-Dist: {needs}\n".encode()]
    with open_store(tmp_path / "cache", pip_index=index.url) as empty:
        yield empty


def test_an_extension_is_built_by_pip_with_a_pytorch_for_its_cuda(draft):
    found = draft(EXTENSION)
    assert (found.kind, found.first.pytorch) == ("python", {"12.9": "2.8.0"})
    assert found.pip == ["torch==$TORCH", "einops>=0.7", "pytest", "ninja", "numpy"]
    assert found.components == ["cublas", "cusolver", "cusparse"]
    assert (found.env["FORCE_CUDA"], found.env["TORCH_CUDA_ARCH_LIST"]) == ("1", "8.0+PTX")
    build, load, test = found.recipe.steps
    assert (build.check.compiles_cuda, test.gpu) == (True, True)
    assert "import torch, demo" in load.run


@pytest.mark.parametrize(
    ("files", "kind", "said"),
    [
        (
            {
                "CMakeLists.txt": 'set(BACKEND "cpu" CACHE STRING "")\n'
                'if(${BACKEND} STREQUAL "cuda")\n  enable_language(CUDA)\nendif()'
            },
            "cmake",
            "-DBACKEND=cuda",
        ),
        (
            {
                "pyproject.toml": '[build-system]\nrequires = ["scikit-build-core"]',
                "CMakeLists.txt": f'{CMAKE}option(WITH_CUDA "" OFF)',
            },
            "python",
            "CMAKE_ARGS: -DWITH_CUDA=ON",
        ),
        ({"pyproject.toml": "[tool.ruff]", "CMakeLists.txt": CMAKE}, "cmake", "cmake -S"),
        (
            {
                "meson.build": "project('a', 'cuda')",
                "meson.options": "option('cuda', type: 'feature')",
            },
            "meson",
            "meson setup build -Dcuda=enabled",
        ),
        (
            {"meson.build": "project('a', 'cuda')", "pyproject.toml": 'build-backend = "mesonpy"'},
            "python",
            "meson-python",
        ),
    ],
)
def test_the_build_that_users_run_is_drafted_with_cuda_on(draft, files, kind, said):
    found = draft(files | {"k.cu": KERNEL})
    assert (found.kind, said in found.text) == (kind, True)
    assert "compiles-cuda: true" in found.text


def test_what_is_off_by_default_is_not_downloaded(draft):
    cmake = (
        f'{CMAKE}option(FAST "" OFF)\nif(FAST)\nFetchContent_Declare(a GIT_REPOSITORY b)\nendif()\n'
    )
    files = {"CMakeLists.txt": f'{cmake}option(USE_CUDNN "" OFF)', "a.cu": "#include <cudnn.h>"}
    found = draft(files)
    assert (found.packages, found.components) == (["cmake"], [])
    found = draft(files | {"CMakeLists.txt": files["CMakeLists.txt"].replace("OFF", "ON")})
    assert ("git" in found.packages, found.components) == (True, ["cudnn"])
    assert found.first.permissions == []


@pytest.mark.parametrize("requires", ['"scikit-build-core", "torch"', '"scikit-build-core"'])
def test_an_extension_with_no_setup_py(draft, requires):
    found = draft(
        {
            "pyproject.toml": f'[build-system]\nrequires = [{requires}]\n[project]\nname = "demo"',
            "CMakeLists.txt": f"{CMAKE}find_package(Torch REQUIRED)\nadd_library(_C MODULE k.cu)",
            "k.cu": f"#include <torch/extension.h>\n{KERNEL}",
            "src/demo/__init__.py": "",
        }
    )
    assert (found.kind, found.first.pytorch) == ("python", {"12.9": "2.3.0"})
    assert {"torch==$TORCH", "scikit-build-core", "cmake", "ninja"} <= set(found.pip)
    assert found.runs["build"].startswith("pip install")
    assert "import torch, demo" in found.runs["import"]


@pytest.mark.parametrize(("source", "directory"), [("k.cu", "ops"), ("ops/k.cu", "")])
def test_a_script_runs_until_it_has_loaded_its_extension(draft, tmp_path, source, directory):
    script = (
        "import beside\nfrom torch.utils.cpp_extension import load\n"
        f"load(name='k', sources=['{source}'])\nraise SystemExit('it needs a GPU')\n"
    )
    found = draft({"ops/run.py": script, "ops/beside.py": "", "ops/k.cu": KERNEL})
    assert (found.kind, found.directory, found.pip[0]) == ("jit", directory, "torch==$TORCH")
    fake = tmp_path / "fake/torch/utils/cpp_extension.py"
    fake.parent.mkdir(parents=True)
    fake.write_text("load = load_inline = lambda name, sources: print(open(*sources).read())")
    printed = subprocess.check_output(
        ["bash", "-ec", found.runs["build"]],
        cwd=found.first.path.parent / directory,
        env={"PYTHONPATH": tmp_path / "fake", "PATH": f"{Path(sys.executable).parent}:/bin"},
        text=True,
    )
    assert KERNEL in printed


def test_a_remedy_that_links_a_library_brings_its_package(draft, store):
    link = TextEdit("NVCC_APPEND_FLAGS", ("build",), "append", "-lz -lown")
    whole = completed(store, draft({"a.cu": MAIN}).first, Proposal((link,), ""))
    assert whole.edits == (link, ToolchainEdit("packages", "zlib1g-dev"))


@pytest.mark.parametrize(
    ("host_sources", "cuda_sources", "cuda", "is_drafted"),
    [
        (30, 2, ["12.9", "13.2"], True),
        (30, 2, ["12.9"], False),
        (3, 2, ["12.9", "13.2"], False),
        (30, 40, ["12.9", "13.2"], False),
    ],
)
def test_the_compiler_cache_is_drafted_where_toolkits_share_much(
    draft, host_sources, cuda_sources, cuda, is_drafted
):
    files = {f"host{n}.cpp": "" for n in range(host_sources)}
    files |= {f"kernel{n}.cu": "__global__ void k() {}" for n in range(cuda_sources)}
    assert draft(files | {"CMakeLists.txt": CMAKE}, cuda=cuda).recipe.compiler_cache == is_drafted
