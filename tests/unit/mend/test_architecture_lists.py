"""A patched list is the old one for older toolkits, and keeps its PTX for newer ones."""

import re
import subprocess
from functools import partial

import pytest
from build_files import printed
from porting import TextFiles

from cudabox.mend.architectures import Wanted, retargeted
from cudabox.mend.patching.architecture_lists import with_guarded_lists
from cudabox.mend.patching.files import FileEdit
from cudabox.mend.patching.proposals import edited
from cudabox.mend.patching.rewrites import rewritten

PRINT = "all:\n\t@echo $(A)\n"


def gencode(*numbers):
    """`50` is machine code, and `-50` PTX."""
    codes = ((abs(n), "sm" if n > 0 else "compute") for n in numbers)
    return " ".join(f"-gencode arch=compute_{n},code={kind}_{n}" for n, kind in codes)


def patched(text, dialect, refused="50", cuda="13.2"):
    return with_guarded_lists(Wanted("known", cuda, refused), text, dialect)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (gencode(70, -70), gencode(75, -75)),
        (gencode(50, -50, 80), gencode(-75, 80).replace("-gencode", f"{gencode(75)} -gencode", 1)),
        (gencode(50, 75, 86, -86), gencode(75, 86, -86)),
        (f"-O2 {gencode(50, -50, 75)} -g", f"-O2 {gencode(-75, 75)} -g"),
        ("-arch=compute_50 -code=sm_50,sm_52", "-arch=compute_75 -code=sm_75"),
        ("--generate-code arch=compute_50,code=[sm_50,compute_50]", None),
        ('-gencode "arch=compute_50,code=sm_50"', None),
        (r"-gencode=arch=compute_50,code=\"sm_50,compute_50\"", None),
        ("-arch=compute_50 -code=sm_50,sm_60,sm_80", "-arch=compute_75 -code=sm_75,sm_80"),
        (f"{gencode(50, -50)} -DMIN_SM=50", f"{gencode(75, -75)} -DMIN_SM=50"),
        ("cmake -DCUDA_ARCH=50 -DCMAKE_CXX_FLAGS=-O2", None),
        ("50-real;70", "75"),
        ("50-real;70-virtual", "75-real;75-virtual"),
        ("6.0;7.0+PTX", "7.5+PTX"),
        ("3.7+PTX;7.0;7.5", "7.5+PTX"),
        (gencode(-50, 75, 90, -90), gencode(-75, 75, 90, -90)),
        ("20 21(20) 50 80", "75 80"),
        ("70 107 130", "75 107 130"),
        ("80;90a", "80;90a"),
    ],
)
def test_a_list_for_cuda_13(old, new):
    assert retargeted("ARCHS", old, Wanted("known", "13.5")) == (new or old.replace("50", "75"))


@pytest.mark.parametrize(
    ("dialect", "text", "new"),
    [
        ("make", f"A = {gencode(50)} \\\n  {gencode(60, -60)}\n{PRINT}", gencode(75, -75)),
        ("make", f"A := -O2 -arch=sm_50 # old\n{PRINT}", "-O2 -arch=sm_75"),
        ("make", f"A += {gencode(50)}\n# b\nA += {gencode(75)}\n{PRINT}", gencode(75)),
        ("make", f"A = {gencode(50)}\nifdef V\nA += {gencode(70)}\nendif\n{PRINT}", gencode(75)),
        ("make", f"X = {gencode(50)}\nY = {gencode(75)}\nA = $(X) $(Y)\n{PRINT}", gencode(75)),
        ("make", f"SMS ?= 50 80\nA = $(SMS)\n{PRINT}", "75 80"),
        ("make", f"A := $(foreach sm,50 80,x$(sm))\n{PRINT}", "x75 x80"),
        ("make", "all:\n\tnvcc -arch=sm_50\n\tnvcc -arch=sm_50\n", "-arch=sm_75 -arch=sm_75"),
        ("make", "A := -arch=sm_50\nD = .\nCU = $(D)/nvcc\nall:\n\t$(CU) $(A)\n", "-arch=sm_75"),
        ("make", "NVCC = nvcc -arch=sm_50\nall:\n\t$(NVCC)\n", "-arch=sm_75"),
        ("make", f"ifndef A\n\tA = -arch=sm_50\nendif\n{PRINT}", "-arch=sm_75"),
        ("make", "ifndef V\nall:\n\tnvcc -arch=sm_50\nendif\n", "-arch=sm_75"),
        ("make", "all:\n\tcd . && \\\n\tnvcc -arch=sm_50 a.cu", "-arch=sm_75 a.cu"),
        ("make", "all:\n\tX=1 nvcc -O2 -arch=sm_50\n", "-O2 -arch=sm_75"),
        ("make", f"SM_VERSION = 50\nA = sm_$(SM_VERSION)\n{PRINT}", "sm_75"),
        ("make", f"G = 50 80\nA = $(foreach g,$(G),sm_$(g))\n{PRINT}", "sm_75 sm_80"),
        ("make", "D = $(shell dirname `which nvcc`)\nall:\n\tnvcc -arch=sm_50\n", "-arch=sm_75"),
        ("make", f"A50 = -g {gencode(50)}\nA = $(A50)\n{PRINT}", f"-g {gencode(75)}"),
        ("make", "bin_PROGRAMS = a\nall:\n\tnvcc -g -arch=sm_50\n", "-g -arch=sm_75"),
        ("shell", "case a in\n  a) nvcc -g -arch=sm_50 ;;\nesac\n", "-g -arch=sm_75"),
        ("shell", "cat <<END\nA = -arch=sm_50\nEND\n", "A = -arch=sm_75"),
        ("shell", f'# AC_INIT(a)\nA="{gencode(50, 80)}"\necho $A\n', gencode(75, 80)),
        ("python", "for cc in ('50', '80'):\n    print(cc)\n", "75 80"),
        ("python", "for arch in [50, 80]:\n    print(arch)\n", "75 80"),
        (
            "python",
            "a = dict(nvcc=['-g', '-arch=sm_50']), dict(nvcc=['-arch=sm_50'])\n"
            "print(*a[0]['nvcc'], *a[1]['nvcc'])\n",
            "-g -arch=sm_75 -arch=sm_75",
        ),
        (
            "python",
            "a = []\na.append('-gencode')\na.append('arch=compute_50,code=sm_50')\nprint(*a)\n",
            gencode(75),
        ),
        (
            "make",
            "define r\nb:\n\tnvcc -arch=sm_50\nendef\nall:\n\tnvcc -arch=sm_50\n",
            "-arch=sm_75",
        ),
        ("shell", f'A="{gencode(50)} \\\n {gencode(-61)}"\nnvcc $A\n', gencode(75, -75)),
        ("shell", f'A="-g\n {gencode(50)}\n {gencode(80)}"\nnvcc $A\n', f"-g {gencode(75, 80)}"),
        ("shell", f"IFS=:\nnvcc -g {gencode(50, 80)}\n", f"-g {gencode(75, 80)}"),
        ("shell", 'nvcc -arch "sm_50"\nnvcc -arch=sm_50\n', "-arch sm_75 -arch=sm_75"),
        ("shell", "for arch in 50 80; do\n  echo $arch\ndone\n", "75 80"),
        ("shell", 'nvcc -DCUDA_ARCH="${SM:-50}"\n', "-DCUDA_ARCH=75"),
        ("python", "archs = [50, 60, 80]\nprint(*archs)\n", "75 80"),
        ("python", "def f():\n    return ['-g', '-arch=sm_50']\nprint(*f())\n", "-g -arch=sm_75"),
        (
            "python",
            "import torch\na = [\n '-gencode', 'arch=compute_50,code=sm_50',  # it's old\n"
            " '-gencode', 'arch=compute_75,code=sm_75',\n '-g']\nprint(*a)\n",
            f"{gencode(75)} -g",
        ),
        (
            "python",
            "a = ['-arch=sm_75']\na.append('-gencode')\na.append('arch=compute_50,code=sm_50')\n"
            "print(*a)\n",
            "-arch=sm_75",
        ),
    ],
)
def test_what_each_toolkit_gets(tmp_path, dialect, text, new):
    after = patched(text, dialect)
    assert len(re.findall(r"--version|torch\.version", after)) == 1 + (
        '"sm_50"' in text or "ifdef" in text
    )
    for release in ("10.2", "12.9"):
        assert printed(tmp_path, after, dialect, release) == printed(
            tmp_path, text, dialect, release
        )
    assert printed(tmp_path, after, dialect, "13.2") == new
    assert patched(after, dialect) == after


@pytest.mark.parametrize("taken", [True, False])
@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("shell", "if @; then A=-arch=sm_50; else A=-arch=sm_60; fi\nnvcc $A\n"),
        ("shell", 'if @; then SMS="50"\nelse SMS="60"; fi\nnvcc -arch=sm_$SMS\n'),
        ("shell", "if false; then :\nelif @; then nvcc -arch=sm_50\nelse nvcc -arch=sm_60\nfi\n"),
        ("make", "all:\n\tif @; then nvcc -arch=sm_50; else nvcc -arch=sm_60; fi\n"),
        ("make", f"A = $(if $(filter true,@),-arch=sm_50,-arch=sm_60)\n{PRINT}"),
        ("python", "if '@' == 'true': a = ['-arch=sm_50']\nelse: a = ['-arch=sm_60']\nprint(*a)\n"),
        ("python", "a = ['-arch=sm_50'] if '@' == 'true' else ['-arch=sm_60']\nprint(*a)\n"),
        ("python", "archs = [50] if '@' == 'true' else [60]\nprint(f'-arch=sm_{archs[0]}')\n"),
    ],
)
def test_each_branch_on_one_line_has_a_list_of_its_own(tmp_path, dialect, text, taken):
    number = "50" if taken else "60"
    after = patched(text.replace("@", str(taken).lower(), 1), dialect, number)
    assert printed(tmp_path, after, dialect, "12.9") == f"-arch=sm_{number}"
    assert printed(tmp_path, after, dialect, "13.2") == "-arch=sm_75"


@pytest.mark.parametrize("comment", ["", "  # it's (an old) GPU"])
@pytest.mark.parametrize("first", ["", "-g"])
def test_an_array_of_bash_is_one_statement(tmp_path, first, comment):
    array = f"A=({first}\n  {gencode(50)}{comment}\n  {gencode(80)}\n)\n"
    (tmp_path / "array").write_text(patched(f'{array}nvcc "${{A[@]}}"\n', "shell"))
    lists = [printed(tmp_path, "bash array", "shell", each) for each in ("12.9", "13.2")]
    assert lists == [f"{first} {gencode(oldest, 80)}".strip() for oldest in (50, 75)]


def test_quoted_arguments_of_cmake_do_not_become_one():
    flags = '"-gencode=arch=compute_50,code=sm_50" "-gencode=arch=compute_80,code=sm_80"'
    command = f"add_custom_command(COMMAND nvcc -g {flags})\n"
    after = patched(command, "cmake")
    assert command in after
    assert command.replace("50", "75") in after


def test_a_second_patch_leaves_the_branch_of_older_toolkits_alone(tmp_path):
    text = patched(patched(f"SMS = 35 60\nA = $(SMS)\n{PRINT}", "make", "35", "12.9"), "make")
    lists = [printed(tmp_path, text, "make", each) for each in ("11.8", "12.9", "13.0")]
    assert (lists, text.count("ifeq")) == (["35 60", "50 60", "75"], 2)


def test_an_architecture_that_is_too_new_stays_for_newer_toolkits(tmp_path):
    text = patched(f"A = {gencode(90, 120, -120)}\n{PRINT}", "make", "120", "12.4")
    assert printed(tmp_path, text, "make", "12.4") == gencode(90, -90)
    for release in ("12.8", "13.0"):
        assert printed(tmp_path, text, "make", release) == gencode(90, 120, -120)


def test_what_the_build_does_not_hand_to_nvcc_stays():
    text = "# -arch=sm_50\nNUM_GPUS = 16\nSIZE = 50\nifeq ($(ARCH),sm_50)\nendif\nB = -arch=sm_20\n"
    assert patched(text, "make") == text


def test_a_condition_of_cmake_takes_ours_in():
    text = (
        "include(FindCUDA)\nset(ARCHS 50)\nif(CUDA_VERSION VERSION_LESS 11.0)\n"
        "\tlist(APPEND ARCHS 30)\nelse()\n\tlist(APPEND ARCHS 35)\nendif()\n"
    )
    narrowed = text.replace("else()", "elseif(CUDA_VERSION VERSION_LESS 12)")
    assert patched(text, "cmake", "35", "12.4") == narrowed


@pytest.mark.parametrize(
    ("before", "after", "asked"),
    [
        ("project(a CUDA)\n", "", "if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)"),
        ("find_package(CUDA)\n", "", "if(CUDA_VERSION VERSION_LESS 13)"),
        ("if(CUDA_VERSION)\nendif()\n", "", "if(NOT NVCC_BANNER MATCHES"),
        ("find_package(CUDA)\nset(CUDA_VERSION 129)\n", "", "if(NOT NVCC_BANNER MATCHES"),
        ("project(a CXX)\n", "enable_language(CUDA)\n", "if(NOT NVCC_BANNER MATCHES"),
    ],
)
def test_cmake_is_asked_what_it_knows_by_then(before, after, asked):
    assert asked in patched(f"{before}set(CMAKE_CUDA_ARCHITECTURES 50)\n{after}", "cmake")


def test_meson():
    assert patched("add_project_arguments('-g', '-arch=sm_50', language: 'cuda')\n", "meson") == (
        "if meson.get_compiler('cuda').version().version_compare('<13')\n"
        "  gpu_archs = ['-arch=sm_50']\nelse\n  gpu_archs = ['-arch=sm_75']\nendif\n"
        "add_project_arguments('-g', gpu_archs, language: 'cuda')\n"
    )


def test_no_two_build_files_get_the_same_variable():
    rule = "{}.o:\n\tnvcc -O2 -arch=sm_50\n"
    files = TextFiles({"a.mk": rule.format("a"), "b.mk": rule.format("b"), "c.mk": "GPU_ARCHS=1"})
    rewrite = partial(with_guarded_lists, Wanted("known", "13.2", "50"))
    new = edited(files, [FileEdit("", partial(rewritten, ["a.mk", "b.mk"], rewrite))])
    names = [set(re.findall(r"GPU_ARCHS\w*", new.text(each))) for each in ("a.mk", "b.mk")]
    assert names == [{"GPU_ARCHS_2"}, {"GPU_ARCHS_3"}]


def test_a_variable_that_is_named_after_its_architecture_keeps_it(tmp_path):
    named = f"SM70 := {gencode(70, -70)}\nSM80 := {gencode(80)}\n"
    after = patched(f"{named}A := $(SM70) $(SM80)\n{PRINT}", "make", "70")
    assert after.startswith(named)
    assert printed(tmp_path, after, "make", "12.9") == gencode(70, -70, 80)
    assert printed(tmp_path, after, "make", "13.0") == gencode(75, -75, 80)


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("python", '"""Use\n  nvcc -arch=sm_50\n"""\nraise OSError("no -arch=sm_50")\n'),
        ("python", "if os.name == 'nt':\n    a = ['-arch=sm_50']\n"),
        ("shell", 'if [ "$A" = sm_50 ]; then echo "no -arch=sm_50"; fi\n'),
        ("cmake", 'set(A OFF CACHE STRING "such as -DARCHS=50")\n'),
        ("cmake", 'if(CUDAToolkit_VERSION_MAJOR EQUAL "11")\n  set(ARCHS 50)\nendif()\n'),
        ("make", "a:\n\tssh gpu 'cd w && nvcc -arch=sm_50'\n\t$(DOCKER) run a nvcc -arch=sm_50\n"),
        ("cmake", "list(REMOVE_ITEM ARCHS 35 50)\n"),
        ("make", "BENCH_ARCH_ITERATIONS = 50\nNUM_SMS = 50\nGPU_THREADS = 50\n"),
        ("shell", "cat <<'END'\nA = -arch=sm_50\nEND\n"),
        ("cmake", "if(NOT MSVC)\nelse()\n  set(ARCHS 50)\nendif()\n"),
        ("make", "ifeq ($(shell test $(CUDA_MAJOR) -lt 11; echo $$?),0)\nSMS = 50\nendif\n"),
    ],
)
def test_help_texts_and_the_branches_of_other_builds_stay(dialect, text):
    assert patched(text, dialect) == text


@pytest.mark.parametrize("test", ["ifeq ($(HIP),0)", "ifndef HIP", "ifeq ($(HIP_PLATFORM),nvcc)"])
def test_a_branch_that_may_be_this_builds_is_patched(test):
    assert "75" in patched(f"{test}\nSMS = 50\nendif\n", "make")


def test_the_guard_asks_an_nvcc_from_makes_command_line(tmp_path):
    (tmp_path / "Makefile").write_text(
        patched(f"SMS = 50\nNVCC = a/nvcc\nA = $(SMS)\n{PRINT}", "make")
    )
    command = ["make", "-s", "NVCC=echo release 13.0"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "75\n"


def test_pytorch_is_not_imported_where_the_file_does_without_it():
    text = "def f():\n    import torch.utils.cpp_extension\narchs = [50]\n"
    assert "$CUDA_HOME/bin/" in patched(text, "python")
    assert not re.search("(?m)^import torch", patched(text, "python"))


def test_each_branch_keeps_its_ptx():
    line = f"A += {gencode(-50, 80)}\n"
    assert patched(f"ifdef DEBUG\n{line}else\n{line}endif\n", "make").count(gencode(-75, 80)) == 2


@pytest.mark.parametrize(
    "text",
    [
        "set(CMAKE_CUDA_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES} 50 80)\n",
        "set(KNOWN 50 80)\nset(CMAKE_CUDA_ARCHITECTURES ${KNOWN})\n",
    ],
)
def test_a_list_of_cmake_that_goes_through_a_variable(text):
    assert "75 80" in patched(text, "cmake")


def test_the_values_of_a_loop_in_cmake():
    assert "75 80" in patched("foreach(a IN ITEMS 50 80)\n  f(sm_${a})\nendforeach()\n", "cmake")


@pytest.mark.parametrize(
    ("tried", "last_old", "first_new"), [("11.8", "8.0", "9.0"), ("13.2", "9.2", "10.0")]
)
def test_a_list_with_fermi_is_mended_for_cuda_9_and_10_too(tried, last_old, first_new, tmp_path):
    before = "ARCH = -gencode arch=compute_20,code=sm_20 -gencode arch=compute_30,code=sm_30\n"
    text = with_guarded_lists(
        Wanted("known", tried, "20"), f"{before}all:\n\tnvcc $(ARCH)\n", "make"
    )
    assert "sm_20" in printed(tmp_path, text, "make", last_old)
    for release in (first_new, "10.2", tried):
        assert "sm_20" not in printed(tmp_path, text, "make", release)
