"""Which build is run for a report, given the source."""

import subprocess
import sys

import pytest
from bug_reports import REPORTS, AvailableToolchains, read

from cudabox.reproduce.drafts import Drafter
from cudabox.reproduce.file_first import NO_RULE_OF_ITS_OWN
from cudabox.reproduce.nearest import picks
from cudabox.reproduce.project import open_project
from cudabox.reproduce.suspects import removal_of_quoted_line

KERNEL = "__global__ void k() {}\nint main() {}\n"
CMAKE = "cmake_minimum_required(VERSION 3.18)\nproject(p CUDA CXX)\nadd_executable(p {})\n"
SETUP = (
    "from setuptools import setup\nfrom torch.utils.cpp_extension import CUDAExtension\n"
    "setup(ext_modules=[CUDAExtension('e', ['{}'])])\n"
)
CMAKE_BUILD = ["cmake -S . -B build", "cmake --build build --parallel $JOBS"]
PIP = "pip install --verbose --no-build-isolation --no-deps ."
NVCC = "all:\n\tnvcc -c {}\n"

# For reports of tests/reports: a source, and the lines of the first build.
CASES = {
    "build-without-configure": (
        {
            "other/CMakeLists.txt": CMAKE.format("a.cu"),
            "other/a.cu": KERNEL,
            "peak-cuda/CMakeLists.txt": CMAKE.format("main.cpp k.cu"),
            "peak-cuda/k.cu": KERNEL,
            "peak-cuda/main.cpp": '#include "device.h"',
            "peak-cuda/device.h": "",
        },
        ["cd peak-cuda", f"{CMAKE_BUILD[0]} -DCMAKE_CUDA_ARCHITECTURES=120", CMAKE_BUILD[1]],
    ),
    "cmake-output-no-command": (
        {"CMakeLists.txt": CMAKE.format("src/seek.cu"), "src/seek.cu": KERNEL},
        CMAKE_BUILD,
    ),
    "cmake-project-in-subfolder": (
        {
            "Makefile": "lint:\n\tpython3 -m flake8 --exclude cuda\n",
            "suite/micro/copy_rate/CMakeLists.txt": CMAKE.format("copy_rate.cu"),
            "suite/micro/copy_rate/copy_rate.cu": KERNEL,
        },
        ["cd suite/micro/copy_rate", *CMAKE_BUILD],
    ),
    "command-in-underscores": (
        {"setup.py": SETUP.format("a.cu"), "a.cu": KERNEL},
        ["python setup.py build_ext --inplace"],
    ),
    "error-implies-toolkit": ({"Makefile": NVCC.format("whirl.cu"), "whirl.cu": KERNEL}, ["make"]),
    "folder-named-in-prose": (
        {
            "net/blur/setup.py": SETUP.format("blur.cu"),
            "net/blur/blur.cu": KERNEL,
            "net/ops/warp/setup.py": SETUP.format("src/warp_kernel.cu"),
            "net/ops/warp/src/warp_kernel.cu": KERNEL,
        },
        ["cd net/ops/warp", PIP],
    ),
    "make-echo-as-command": ({"Makefile": NVCC.format("tide.cu"), "tide.cu": KERNEL}, ["make"]),
    "make-target-in-output": (
        {
            "Makefile": "amd:\n\thipcc lib/filter.cpp\ncuda:\n\tnvcc -x cu lib/filter.cpp\n"
            "plugin-nvidia:\n\tnvcc -x cu -shared lib/filter.cpp\n",
            "lib/filter.cpp": "__device__ void f() {}",
        },
        ["make plugin-nvidia"],
    ),
    "ninja-echo-as-command": (
        {"CMakeLists.txt": CMAKE.format("lib/bins.cu"), "lib/bins.cu": KERNEL},
        CMAKE_BUILD,
    ),
    "recipe-echo-as-command": (
        {"Makefile": NVCC.format("a.cu"), "a.cu": KERNEL},
        ["make gpu=1 all"],
    ),
    "script-with-colon": (
        {
            "net/ops/compile.sh": "python setup.py build develop",
            "net/ops/setup.py": SETUP.format("a.cu"),
            "net/ops/a.cu": f"#include <THC/THC.h>\n{KERNEL}",
        },
        ["mkdir -p ./net/ops", "cd ./net/ops", "bash compile.sh"],
    ),
    "torch-dropped-under-make": (
        {
            "makefile": "all:\n\tpython build.py install\n",
            "build.py": SETUP.format("csrc/scan.cu"),
            "csrc/scan.cu": KERNEL,
        },
        ["make"],
    ),
    "torch-implies-toolkit": (
        {
            "plain/Makefile": NVCC.format("a.cu"),
            "plain/a.cu": KERNEL,
            "tiny_scan_cuda/makefile": "all:\n\tpython build.py install\n",
            "tiny_scan_cuda/build.py": SETUP.format("scan.cu"),
            "tiny_scan_cuda/scan.cu": KERNEL,
        },
        ["cd tiny_scan_cuda", "cp build.py setup.py", PIP],
    ),
}


def drafter_for(report, files, folder):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    project = open_project(None, folder, None, "1m", {})
    return Drafter(report, project, AvailableToolchains()), project


def first_draft(text, files, folder):
    report = read(text)
    drafter, _ = drafter_for(report, files, folder)
    return drafter.drafts(picks(report, AvailableToolchains(), ())[0], folder)[0][0]


@pytest.mark.parametrize("name", CASES)
def test_the_first_build(name, tmp_path):
    files, commands = CASES[name]
    text = (REPORTS / f"{name}.txt").read_text()
    draft = first_draft(text, files, tmp_path)
    assert list(draft.commands) == commands
    assert ("torch==" in draft.text) == ("torch" in text.lower())


@pytest.mark.parametrize(
    ("typed", "commands"),
    [
        ("$ cmake ..\n$ make", ["mkdir -p ./build", "cd ./build", "cmake ..", "make"]),
        ("$ cd app\n$ cmake -B out && make -C out", ["cmake -B out && make -C out"]),
        ("$ make -j4", CMAKE_BUILD),
        ("$ cmake .. -DFAST=ON", [f"{CMAKE_BUILD[0]} -DFAST=ON", CMAKE_BUILD[1]]),
        ("$ nvcc *.cu", ["nvcc *.cu"]),
    ],
)
def test_typed_commands_run_only_if_they_are_a_whole_build(typed, commands, tmp_path):
    text = f'CUDA 12.9\n{typed}\na.cu(1): error: identifier "gone" is undefined'
    files = {"CMakeLists.txt": CMAKE.format("a.cu"), "a.cu": KERNEL}
    assert list(first_draft(text, files, tmp_path).commands) == commands


def test_what_init_adds_is_left_out_where_the_report_misses_it(tmp_path):
    files = {
        "Makefile": NVCC.format("a.cu -lcuda -lz"),
        "a.cu": f"#include <zlib.h>\n#include <helper_cuda.h>\n{KERNEL}",
    }
    added = ("zlib1g-dev", "samples-headers", "LIBRARY_PATH")
    errors = (
        "a.cu:1:10: fatal error: zlib.h: No such file or directory",
        "a.cu:2:10: fatal error: helper_cuda.h: No such file or directory",
        "/usr/bin/ld: cannot find -lcuda",
    )
    other = first_draft('a.cu(1): error: expected a ";"', files, tmp_path).text
    for entry, error in zip(added, errors, strict=True):
        assert entry in other
        assert entry not in first_draft(error, files, tmp_path).text


def test_the_commit_that_took_out_the_quoted_line(tmp_path):
    def commit(text, subject):
        (tmp_path / "app").mkdir(exist_ok=True)
        (tmp_path / "app/copy_rate.cu").write_text(text)
        git = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.org"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", subject]):
            subprocess.run([*git, *words], check=True)
        drafter, project = drafter_for(report, {}, tmp_path / "app")
        return removal_of_quoted_line(report, project.files, drafter.suspects)

    report = read((REPORTS / "source-already-fixed.txt").read_text())
    assert commit("  double mhz = card.memoryClockRate / 1000.0;\n", "Start") is None
    commit("  // double mhz = card.memoryClockRate / 1000.0;\n", "Port to CUDA 13")
    found = commit("  double mhz = 1;\n", "Tune")
    assert found.subject == "Port to CUDA 13"


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("   python build.py --build --cuda double", ["python build.py --build --cuda double"]),
        ("python3 tools/compile_ops.py gpu", ["python3 tools/compile_ops.py gpu"]),
        ("python build.py stops half way", ["python build.py"]),
        ("make error:", []),
        ("make install:", ["make install"]),
        ("make gpu", ["make gpu"]),
    ],
)
def test_which_line_of_its_own_is_a_command(line, commands):
    report = read(f"{line}\nsh: 1: nvcc: not found")
    assert [each.text for each in report.commands] == commands


def test_a_typed_python_script_is_the_build_where_the_source_shows_none(tmp_path):
    files = {"build.py": "import os\nos.system('nvcc ' + input())\n"}
    draft = first_draft("python build.py --cuda double\nsh: 1: nvcc: not found", files, tmp_path)
    assert list(draft.commands) == ["python build.py --cuda double"]


@pytest.mark.parametrize(
    ("typed", "kinds"),
    [("make", ["make", "cmake"]), ("cmake -B out && make -C out", ["cmake", "make"])],
)
def test_the_ways_of_the_typed_build_system_come_first(typed, kinds, tmp_path):
    files = {
        "CMakeLists.txt": CMAKE.format("a.cu"),
        "Makefile": "GPU=0\nall:\nifeq ($(GPU), 1)\n\tnvcc a.cu -lcuda\nendif\n",
        "a.cu": KERNEL,
    }
    drafter, _ = drafter_for(read(f"$ {typed}\n/usr/bin/ld: cannot find -lcuda"), files, tmp_path)
    assert [each.method.kind for each in drafter.builds({})][:3] == ["commands", *kinds]


def test_ways_that_come_to_the_same_commands_are_built_once(tmp_path):
    makefile = "amd:\n\thipcc a.cu\ncuda:\n\tnvcc a.cu\ncuda-all:\n\tnvcc -arch=all a.cu\n"
    report = read("nvcc fatal : Unsupported gpu architecture 'sm_35'\nmake: *** [cuda-all] Error 1")
    drafter, _ = drafter_for(report, {"Makefile": makefile, "a.cu": KERNEL}, tmp_path)
    builds = [each.method.steps[-1].commands for each in drafter.builds({})]
    assert builds == [["make cuda-all"]]


def builds_for(text, files, folder):
    return drafter_for(read(text), files, folder)[0].builds({})


def test_the_script_in_a_traceback_chooses_the_build(tmp_path):
    files = {
        "ops/src/setup.py": SETUP.format("a.cu"),
        "ops/src/a.cu": KERNEL,
        "ops/loader.py": "from torch.utils.cpp_extension import load\nload('e', ['src/a.cu'])\n",
    }
    text = (
        'Traceback (most recent call last):\n  File "../ops/loader.py", line 2, in <module>\n'
        '  File "/env/site-packages/torch/utils/cpp_extension.py", line 9, in load\n'
        "IndexError: list index out of range\n"
    )
    assert [each.method.kind for each in builds_for(text, files, tmp_path)] == ["jit", "python"]


def test_a_named_python_script_that_runs_nvcc_is_a_build(tmp_path):
    files = {
        "lib/vote/setup.py": SETUP.format("a.cu"),
        "lib/vote/a.cu": KERNEL,
        "lib/near/build_near.py": "import os\nos.system('nvcc -c near.cu')\n",
        "lib/near/near.cu": KERNEL,
    }
    text = "build_near.py gives\nnvcc fatal : Unsupported gpu architecture 'sm_35'"
    draft = first_draft(text, files, tmp_path)
    assert draft.commands == ("cd lib/near", "python build_near.py")
    assert "torch" not in draft.text


@pytest.mark.parametrize(("words", "folders"), [("", [""]), ("In the example:", ["", "examples"])])
def test_examples_are_built_only_for_a_report_about_them(words, folders, tmp_path):
    files = {"Makefile": NVCC.format("a.cu"), "examples/Makefile": NVCC.format("b.cu")}
    files |= {"a.cu": KERNEL, "examples/b.cu": KERNEL}
    builds = builds_for(f"{words}\nundefined reference to `cuCtxAttach'", files, tmp_path)
    assert [each.method.directory for each in builds] == folders


def test_any_source_shows_an_error_in_the_host_compilers_headers(tmp_path):
    text = '/usr/include/c++/11/type_traits(1406): error: identifier "__is_same" is undefined'
    builds = builds_for(text, {"Makefile": NVCC.format("a.cu"), "a.cu": KERNEL}, tmp_path)
    assert builds[-1].method.found == "nvcc on a.cu alone"


@pytest.mark.parametrize(
    ("error", "is_told"),
    [
        ("a.cu:1:10: fatal error: THC/THC.h: No such file or directory", True),
        ("b.cpp:1:10: fatal error: THC/THC.h: No such file or directory", False),
        ("NotImplementedError: CUDA is not available", False),
    ],
)
def test_setup_py_is_told_of_a_gpu_if_the_reporters_build_ran_nvcc(error, is_told, tmp_path):
    setup = f"import torch\nassert torch.cuda.is_available()\n{SETUP.format('a.cu')}"
    draft = first_draft(error, {"setup.py": setup, "a.cu": KERNEL, "b.cpp": ""}, tmp_path)
    assert ("is_available()/True/" in draft.text) == is_told
    assert ("setup.py is told that PyTorch sees a GPU" in draft.differences) == is_told


@pytest.mark.parametrize(
    ("typed", "alone"),
    [
        ("make gpu=1 all", "make gpu=1 $objects"),
        ("make clean && make -j 4 -f Makefile app", "make -j 4 -f Makefile $objects"),
        ("make && ./app", None),
    ],
)
def test_a_typed_make_compiles_the_reported_file_first(typed, alone, tmp_path):
    text = f'$ {typed}\na.cu(1): error: identifier "gone" is undefined'
    first = builds_for(text, {"Makefile": NVCC.format("a.cu"), "a.cu": KERNEL}, tmp_path)[0]
    assert [each.commands[-1] for each in first.method.steps[:-1]] == ([alone] if alone else [])


@pytest.mark.parametrize(
    ("typed", "is_first"),
    [("", True), ("$ python setup.py install", True), ("$ FAST=1 python setup.py install", False)],
)
def test_an_extension_compiles_the_reported_file_first_unless_flags_may_differ(
    typed, is_first, tmp_path
):
    setup = f"from torch.utils.cpp_extension import BuildExtension\n{SETUP.format('a.cu')}"
    text = f"{typed}\na.cu:1:10: fatal error: THC/THC.h: No such file or directory"
    first = builds_for(text, {"setup.py": setup, "a.cu": KERNEL}, tmp_path)[0]
    assert ("reported-file" in [each.name for each in first.method.steps]) == is_first


@pytest.mark.parametrize(
    ("ending", "printed"),
    [
        ("setup(ext_modules=[E(sources=['b.cu']), E(sources=['a.cu', 'c.cpp'])])", "[['a.cu']]"),
        ("setup(ext_modules=[E(sources=['c.cpp'])])", NO_RULE_OF_ITS_OWN),
        ("raise SystemExit", NO_RULE_OF_ITS_OWN),
    ],
)
def test_that_step_builds_only_the_reported_file_or_says_that_it_has_not(ending, printed, tmp_path):
    files = {
        "setup.py": f"from setuptools import setup, E, BuildExtension, CUDAExtension\n{ending}\n",
        "setuptools.py": "from types import SimpleNamespace as E\n"
        "BuildExtension = CUDAExtension = None\n"
        "def setup(ext_modules): print([each.sources for each in ext_modules])\n",
        "a.cu": KERNEL,
    }
    [build, *_] = builds_for('a.cu(1): error: identifier "gone" is undefined', files, tmp_path)
    [step] = (each for each in build.method.steps if each.name == "reported-file")
    command = [sys.executable, "-c", "\n".join(step.commands[2:-1]), tmp_path / "a.cu"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == printed


def test_a_loading_script_with_a_relative_import_runs_within_its_package(tmp_path):
    files = {
        "lib/ops/load.py": "from torch.utils.cpp_extension import load\n"
        "from .names import NAME\nload(NAME, ['a.cu'])\n",
        "lib/ops/names.py": "NAME = 'warp'\n",
        "lib/ops/a.cu": KERNEL,
        "torch/utils/cpp_extension.py": "load = load_inline = print\n",
    }
    [build, *_] = builds_for("ImportError: no module", files, tmp_path)
    script = "\n".join(build.method.steps[-1].commands[1:-1]).replace("/work", str(tmp_path))
    command = [sys.executable, "-c", script, "load.py"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "warp ['a.cu']\n"


@pytest.mark.parametrize(
    ("makefile", "first"),
    [
        (NVCC.format("a.cu"), CMAKE_BUILD),
        (NVCC.format("a.cu") + "clean:\n\trm CMakeCache.txt\n", CMAKE_BUILD),
        ("all:\n\tcmake -B b && make -C b\n", ["make"]),
    ],
)
def test_a_typed_make_does_not_run_another_makefile_than_cmakes(makefile, first, tmp_path):
    text = (
        '$ make\na.cu(1): error: identifier "gone" is undefined\n'
        "make[2]: *** [CMakeFiles/p.dir/build.make:76: CMakeFiles/p.dir/a.cu.o] Error 1"
    )
    files = {"CMakeLists.txt": CMAKE.format("a.cu"), "Makefile": makefile, "a.cu": KERNEL}
    assert list(first_draft(text, files, tmp_path).commands) == first


def test_a_cut_off_cmake_line_gives_only_its_whole_options(tmp_path):
    text = (
        '$ cmake .. -D HOME="$THERE" -D FAST:BOOL=ON -D SLO\n$ make\n'
        'a.cu(1): error: identifier "gone" is undefined'
    )
    draft = first_draft(text, {"CMakeLists.txt": CMAKE.format("a.cu"), "a.cu": KERNEL}, tmp_path)
    assert draft.commands == (f"{CMAKE_BUILD[0]} -DFAST:BOOL=ON", CMAKE_BUILD[1])


ASKS_PYTORCH = 'execute_process(COMMAND python -c "import torch; print(torch.__path__[0])"{})\n'


@pytest.mark.parametrize(
    ("files", "has_pytorch"),
    [
        ({"compile.sh": "$PYTHON setup.py build_ext", "setup.py": SETUP.format("a.cu")}, True),
        ({"compile.sh": "nvcc -c a.cu -I$(python -c 'import torch; print(torch.__file__)')"}, True),
        ({"CMakeLists.txt": CMAKE.format("a.cu") + ASKS_PYTORCH.format("")}, True),
        ({"CMakeLists.txt": CMAKE.format("a.cu") + ASKS_PYTORCH.format(" ERROR_QUIET")}, False),
    ],
)
def test_a_build_that_imports_pytorch_gets_it(files, has_pytorch, tmp_path):
    text = '$ ./compile.sh\na.cu(1): error: identifier "gone" is undefined'
    assert ("torch==" in first_draft(text, files | {"a.cu": KERNEL}, tmp_path).text) == has_pytorch


@pytest.mark.parametrize(
    ("minimum", "error", "cmake"),
    [
        ("2.8.12", "undefined reference to `cuInit'", "cmake<4"),
        ("3.4...3.20", "undefined reference to `cuInit'", "cmake"),
        ("3.18", "undefined reference to `cuInit'", "cmake"),
        ("2.8.12", "CMake Error: Compatibility with CMake < 3.5 has been removed", "cmake"),
    ],
)
def test_an_old_package_gets_a_cmake_that_takes_it(minimum, error, cmake, tmp_path):
    files = {
        "setup.py": "from skbuild import setup\nsetup()\n",
        "CMakeLists.txt": CMAKE.format("a.cu") + "add_subdirectory(old)\n",
        "old/CMakeLists.txt": f"cmake_minimum_required(VERSION {minimum})\n",
        "a.cu": KERNEL,
    }
    [package] = (e for e in builds_for(error, files, tmp_path) if e.method.kind == "python")
    assert cmake in package.method.pip


def test_a_deep_subdirectory_of_a_cmake_project_is_no_build_of_its_own(tmp_path):
    files = {
        "CMakeLists.txt": "project(p CUDA)\nadd_subdirectory(src/ops)\n",
        "src/ops/CMakeLists.txt": "add_library(ops a.cu)\n",
        "src/ops/a.cu": KERNEL,
    }
    builds = builds_for("undefined reference to `cuInit'", files, tmp_path)
    assert [each.method.directory for each in builds] == [""]


@pytest.mark.parametrize(
    ("setup", "commands"),
    [
        (SETUP.format("ops/a.cu"), ("cp bind/setup.py setup.py", PIP)),
        (SETUP.format("../ops/a.cu"), ("cd bind", PIP)),
        (f"os.chdir(ROOT)\n{SETUP.format('ops/a.cu')}", ("cd bind", PIP)),
    ],
)
def test_setup_py_runs_where_its_paths_lead_to_its_sources(setup, commands, tmp_path):
    files = {"bind/setup.py": setup, "ops/a.cu": KERNEL}
    assert first_draft("undefined reference to `cuInit'", files, tmp_path).commands == commands
