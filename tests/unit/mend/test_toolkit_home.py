"""A patch finds the toolkit on machines that are not set up like the sandbox."""

import shutil
import subprocess
import sys

import pytest
from porting import TextFiles

from cudabox.mend.edits import TextEdit
from cudabox.mend.patching.dialects import dialect_of
from cudabox.mend.patching.settings import written_into
from cudabox.model.environment import CUDA_HOME

NVCC = f"{CUDA_HOME}/bin/nvcc"
PROGRAMS = {
    "make": ["make", "-sf"],
    "shell": ["bash", "-eo", "pipefail"],
    "python": [sys.executable],
}
TOOLS = ("make", "bash", "which", "readlink", "grep", "ls", "echo", "printenv")


def patched(path, text, *edits):
    for name, how, words in edits:
        edit = written_into([path], TextEdit(name, (), how, words))
        text = edit.texts(TextFiles({path: text}))[path]
    return text


def with_program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return path


@pytest.fixture
def run(tmp_path):
    """Run a build file on a machine whose PATH is `bin`, which has no nvcc."""
    (tmp_path / "bin").mkdir()
    for name in TOOLS:
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))

    def printed(path, text, **variables):
        (tmp_path / path).write_text(text)
        command, env = [*PROGRAMS[dialect_of(path)], path], {"PATH": f"{tmp_path}/bin", **variables}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).strip()

    return printed


SETUP = "import sys\ndef setup(**given): print(*given['extra_compile_args'])\n"
INCLUDE = ("CXXFLAGS", "append", f"-I{CUDA_HOME}/include")
CPATH = ("CPATH", "prepend", f"{CUDA_HOME}/include")


@pytest.mark.parametrize(
    ("path", "text", "edits", "expected"),
    [
        ("Makefile", "a:\n\techo $(CXXFLAGS)\n", [INCLUDE], "-I@/include"),
        ("Makefile", "a:\n\techo $(CXXFLAGS) $$CPATH\n", [INCLUDE, CPATH], "-I@/include @/include"),
        ("Makefile", "a:\n\techo $(TOP)\n", [("TOP", "set", CUDA_HOME)], "@"),
        (
            "Makefile",
            "CUDA_HOME = /gone\nNVCC = ccache /gone/bin/nvcc -g\na:\n\techo $(NVCC)\n",
            [("NVCC", "set", NVCC)],
            "ccache @/bin/nvcc -g",
        ),
        ("b.sh", "printenv CPATH\n", [CPATH], "@/include"),
        ("b.sh", "echo ${CUDA_HOME:-/gone}\n", [CPATH, ("CUDA_HOME", "set", CUDA_HOME)], "@"),
        ("setup.py", f"{SETUP}setup(extra_compile_args=[])\n", [INCLUDE], "-I@/include"),
        ("setup.py", "import os\nprint(os.getenv('A')) # setup(\n", [("A", "set", CUDA_HOME)], "@"),
    ],
)
def test_the_toolkit_is_found_with_and_without_cuda_home(
    run, tmp_path, path, text, edits, expected
):
    new = patched(path, text, *edits)
    assert run(path, new) == expected.replace("@", CUDA_HOME)
    (tmp_path / "bin/nvcc").symlink_to(with_program(tmp_path / "kit/bin/nvcc"))
    assert run(path, new) == expected.replace("@", f"{tmp_path}/kit")
    assert run(path, new, CUDA_HOME="/chosen") == expected.replace("@", "/chosen")


@pytest.mark.parametrize(("name", "below"), [("NVCC", "/bin/nvcc"), ("CUDA_DIR", "")])
@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("Makefile", "NAME = OLD\na:\n\techo $(NAME)\n"),
        ("Makefile", "NAME ?= OLD\na:\n\techo $(NAME)\n"),
        ("b.sh", 'echo "${NAME:-OLD}"\n'),
    ],
)
def test_the_users_variable_and_the_authors_path_stay(run, tmp_path, path, text, name, below):
    old = f"{tmp_path}/own{below}"
    text = text.replace("NAME", name).replace("OLD", old)
    new = patched(path, text, (name, "set", CUDA_HOME + below))
    assert run(path, new) == CUDA_HOME + below
    assert run(path, new, **{name: "/users"}) == "/users"
    with_program(tmp_path / "own/bin/nvcc")
    assert run(path, new, CUDA_HOME="/other") == old


@pytest.mark.parametrize(
    ("path", "text"), [("Makefile", "a:\n\techo $(A)\n"), ("b.sh", "echo $A\n")]
)
def test_an_exported_variable_is_only_a_default(run, path, text):
    assert run(path, patched(path, text, ("A", "set", CUDA_HOME)), A="/users") == "/users"


@pytest.mark.parametrize(("path", "command"), [("Makefile", "a:\n\t"), ("b.sh", "")])
def test_a_folder_is_in_the_toolkit_that_the_file_names(run, path, command):
    new = patched(path, f"CUDA_HOME=/own\n{command}printenv CPATH\n", CPATH)
    assert run(path, new) == "/own/include"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("Makefile", "F = -ccbin g++-7\na:\n\tnvcc $(F) a.cu\n"),
        ("b.sh", "nvcc -ccbin g++-7 a.cu\n"),
    ],
)
def test_a_host_compiler_is_replaced_in_place_where_it_is_missing(run, tmp_path, path, text):
    (tmp_path / "bin/nvcc").symlink_to(shutil.which("echo"))
    new = patched(path, text, ("NVCC_APPEND_FLAGS", "append", "-ccbin g++"))
    assert run(path, new) == "-ccbin g++ a.cu"
    own = with_program(tmp_path / "bin/g++-7")
    assert run(path, new) == f"-ccbin {own} a.cu"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("CMakeLists.txt", 'project(a CUDA)\nset(CMAKE_CUDA_FLAGS "-ccbin g++-7")\n'),
        ("setup.py", 'import os\nsetup(extra_compile_args={"nvcc": ["-ccbin=gcc-7"]})\n'),
    ],
)
def test_a_host_compiler_stays_where_the_build_file_cannot_ask_for_it(path, text):
    edit = written_into([path], TextEdit("NVCC_APPEND_FLAGS", (), "append", "-ccbin g++"))
    assert edit.texts(TextFiles({path: text})) == {}
