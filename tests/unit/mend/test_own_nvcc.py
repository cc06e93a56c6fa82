"""A guard asks the nvcc that the build calls, though another is on PATH."""

from functools import partial

import pytest
from build_files import printed
from porting import TextFiles

from cudabox.mend.architectures import Wanted
from cudabox.mend.patching.architecture_lists import with_guarded_lists
from cudabox.mend.patching.files import FileEdit
from cudabox.mend.patching.proposals import edited
from cudabox.mend.patching.rewrites import rewritten

PATHS = {"make": "Makefile", "shell": "build.sh", "python": "setup.py", "meson": "meson.build"}
PATHS["cmake"] = "CMakeLists.txt"
RUN = "import os, subprocess\nfrom pathlib import Path\n"


def patched(texts):
    rewrite = partial(with_guarded_lists, Wanted("known", "13.2", "50"))
    files = edited(TextFiles(texts), [FileEdit("", partial(rewritten, list(texts), rewrite))])
    return {path: files.text(path) for path in texts}


def one(dialect, text):
    return patched({PATHS[dialect]: text})[PATHS[dialect]]


def with_two_toolkits(folder, text, dialect, own, on_path):
    (folder / "own/bin").mkdir(parents=True, exist_ok=True)
    printed(folder / "own/bin", "", "shell", own)
    return printed(folder, text, dialect, on_path)


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("make", "CUDA_BASE = own\nall:\n\t$(CUDA_BASE)/bin/nvcc -arch=sm_50\n"),
        ("make", "A = -arch=sm_50\nB = own\nall:\n\tcd . && $(B)/bin/nvcc $(A)\n"),
        ("make", 'B = own\nall:\n\t-"${B}/bin/nvcc" -arch=sm_50\n'),
        ("make", "B = own\nHAS = $(shell which nvcc)\nall:\n\tenv $(B)/bin/nvcc -arch=sm_50\n"),
        ("make", "NVCC = nvcc\nb:= 1\nall:\n\town/bin/nvcc -arch=sm_50\nc:\n\t$(NVCC) -c a.cu\n"),
        ("make", "A = -arch=sm_50\nRUN = own/bin/nvcc $(A)\nall:\n\t$(RUN)\n"),
        ("make", "export PATH := own/bin:$(PATH)\nall:\n\tcd . && nvcc -arch=sm_50\n"),
        ("shell", 'H=own\nfor f in a; do "$H/bin/nvcc" -arch=sm_50; done\n'),
        ("shell", 'A=-arch=sm_50\nH=own\nnvcc --version >/dev/null\n"$H"/bin/nvcc $A\n'),
        ("shell", "A=-arch=sm_50\ntrue && ${H:-own}/bin/nvcc $A\n"),
        (
            "shell",
            "h=own\ncat <<END | sed -n 's/^A = //p'\nNVCC = $h/bin/nvcc\nA = -arch=sm_50\nEND\n",
        ),
        (
            "python",
            f"{RUN}h = 0\na = ['-arch=sm_50']\nh = 'own'\nsubprocess.run([h + '/bin/nvcc', *a])",
        ),
        ("shell", "A=-arch=sm_50\nexport PATH=own/bin:$PATH\nnvcc $A\n"),
        (
            "python",
            f"{RUN}h = 'own'\nsubprocess.run([os.path.join(h, 'bin', 'nvcc'), '-arch=sm_50'])",
        ),
        ("python", f"{RUN}a = ['-arch=sm_50']\nh = 'own'\nsubprocess.run([h + '/bin/nvcc', *a])"),
        ("python", f"{RUN}a = '-arch=sm_50'\nh = 'own'\nos.system(f'{{h}}/bin/nvcc {{a}}')"),
        (
            "python",
            f"{RUN}import torch\nsubprocess.run([Path('own') / 'bin' / 'nvcc', '-arch=sm_50'])",
        ),
        (
            "python",
            f"{RUN}def find(h):\n    return {{'nvcc': os.path.join(h, 'bin', 'nvcc')}}\n"
            "CUDA = find('own')\nsubprocess.run([CUDA['nvcc'], '-arch=sm_50'])",
        ),
    ],
)
def test_the_builds_own_nvcc_decides(tmp_path, dialect, text):
    after = one(dialect, text)
    assert with_two_toolkits(tmp_path, after, dialect, "12.9", "13.2") == "-arch=sm_50"
    assert with_two_toolkits(tmp_path, after, dialect, "13.2", "12.9") == "-arch=sm_75"


def test_each_of_two_toolkits_in_one_makefile_is_asked(tmp_path):
    after = one("make", "all:\n\tnvcc -g -arch=sm_50\n\town/bin/nvcc -g -arch=sm_50\n")
    said = with_two_toolkits(tmp_path, after, "make", "12.9", "13.2")
    assert said == "-g -arch=sm_75 -g -arch=sm_50"


@pytest.mark.parametrize(
    ("dialect", "text", "other"),
    [
        ("make", "include a.mk\nB = own\nall:\n\t$(B)/bin/nvcc $(A)\n", "A = -arch=sm_50\n"),
        ("make", "A = -arch=sm_50\ninclude a.mk\n", "CU = own/bin/nvcc\nall:\n\t$(CU) $(A)\n"),
        ("shell", ". ./a.sh\nown/bin/nvcc $A\n", "A=-arch=sm_50\n"),
    ],
)
def test_the_list_and_the_call_may_be_in_two_files(tmp_path, dialect, text, other):
    name = "a.mk" if dialect == "make" else "a.sh"
    after = patched({PATHS[dialect]: text, name: other})
    (tmp_path / name).write_text(after[name])
    run = partial(with_two_toolkits, tmp_path, after[PATHS[dialect]], dialect)
    assert (run("12.9", "13.2"), run("13.2", "12.9")) == ("-arch=sm_50", "-arch=sm_75")


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("make", "export A = -arch=sm_50\nall:\n\t$(MAKE) -f a.mk\n"),
        ("shell", "make -sf a.mk A=-arch=sm_50\n"),
    ],
)
def test_the_nvcc_of_the_makefile_that_it_runs_decides(tmp_path, dialect, text):
    inner = "B ?= own\nNVCC = $(B)/bin/nvcc\nall:\n\t$(NVCC) $(A)\n"
    (tmp_path / "a.mk").write_text(inner)
    texts = {PATHS[dialect]: text, "a.mk": inner}
    run = partial(with_two_toolkits, tmp_path, patched(texts)[PATHS[dialect]], dialect)
    assert (run("12.9", "13.2"), run("13.2", "12.9")) == ("-arch=sm_50", "-arch=sm_75")
    texts["b.mk"] = inner.replace("own", "other")
    assert patched(texts) == texts


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("python", "a = ['-arch=sm_50']\ndef build(home):\n    run([home + '/bin/nvcc', *a])\n"),
        ("python", "a = ['-arch=sm_50']\ndef f():\n    h = g('CUDA_HOME')\n    run(h + '/nvcc')\n"),
        ("shell", "A=-arch=sm_50\nif a; then NVCC=own/nvcc; else NVCC=nvcc; fi\n$NVCC $A\n"),
        ("python", "h = 'a'\na = ['-arch=sm_50']\nif b:\n    h = 'c'\nrun([h + '/nvcc', *a])\n"),
        ("cmake", "set(A -arch=sm_50)\nif(B)\nset(CMAKE_CUDA_COMPILER /b/nvcc)\nendif()\n"),
        (
            "cmake",
            "set(A -arch=sm_50)\nset(B b)\nfind_program(C nvcc ${B})\nf(COMMAND ${C} ${A})\n",
        ),
        ("shell", "A=-arch=sm_50\nH=a\nif b; then\n  H=c\nfi\n$H/bin/nvcc $A\n"),
        (
            "make",
            "A = -arch=sm_50\nifdef B\nCU = b/nvcc\nelse\nCU = nvcc\nendif\na:\n\t$(CU) $(A)\n",
        ),
    ],
)
def test_a_file_whose_nvcc_no_guard_can_name_gets_no_edit(dialect, text):
    assert one(dialect, text) == text


CUSTOM = "add_custom_command(OUTPUT k.o COMMAND {} ${{A}} k.cu)\n"


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("project(a CUDA)\n@" + CUSTOM.format("${B}/bin/nvcc"), "${B}/bin/nvcc"),
        ("@set(B /own)\nset(CU ${B}/bin/nvcc)\n" + CUSTOM.format("${CU}"), "/own/bin/nvcc"),
        ("find_program(CU nvcc PATHS /own)\n@" + CUSTOM.format("${CU}"), "${CU}"),
        ('@set(CMAKE_CUDA_COMPILER "/own/bin/nvcc")\nproject(a CUDA)\n', "/own/bin/nvcc"),
        ("project(a CUDA)\n@" + CUSTOM.format("${CMAKE_CUDA_COMPILER}"), None),
    ],
)
def test_cmake_asks_the_nvcc_of_a_custom_command(text, asked):
    after = one("cmake", text.replace("@", "set(A -arch=sm_50)\n"))
    assert (f"execute_process(COMMAND {asked} --version" if asked else "VERSION_LESS 13") in after


def test_cmake_looks_for_its_nvcc_before_the_guard():
    search = "find_program(CU nvcc HINTS $ENV{CUDA_HOME}/bin)\n"
    after = one("cmake", f"set(A -arch=sm_50)\n{search}" + CUSTOM.format("${CU}"))
    assert after.startswith(search + "execute_process(COMMAND ${CU} --version")


def test_meson_asks_the_nvcc_of_a_custom_target():
    start = "project('a', 'cuda')\ncu = find_program('/own/bin/nvcc')\n"
    after = one("meson", f"{start}custom_target(command: [cu, '-arch=sm_50'])\n")
    assert "if run_command(cu, '--version'" in after
    assert "get_compiler" in one("meson", f"{start}library(cuda_args: ['-arch=sm_50'])\n")
