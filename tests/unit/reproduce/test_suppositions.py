"""Which faults of a machine a report allows, and which errors count under one."""

import pytest
from bug_reports import RULES, AvailableToolchains, read

from cudabox.reproduce.drafts import Drafter
from cudabox.reproduce.project import open_project
from cudabox.reproduce.reading.reader import with_later_error
from cudabox.reproduce.suppositions import is_exact_match
from cudabox.reproduce.verdict import edited_code

VERSION = "Cuda compilation tools, release 12.4, V12.4.99"
NO_NVCC = "make: nvcc: No such file or directory"
NO_USUAL_NVCC = "make: /usr/local/cuda/bin/nvcc: No such file or directory"
NO_RUNTIME = "<command-line>: fatal error: cuda_runtime.h: No such file or directory"
NO_CC1PLUS = "gcc: error trying to exec 'cc1plus': execvp: No such file or directory"
UNDEFINED = 'a.cu(2): error: identifier "scale" is undefined'


def planned(text, folder, files):
    source = folder / "source"
    source.mkdir()
    for name, content in ({"Makefile": "a.o: a.cu\n\tnvcc -c a.cu\n", "a.cu": ""} | files).items():
        (source / name).write_text(content)
    report = read(f"CUDA 12.4\n$ make\n{text}")
    drafter = Drafter(report, open_project(None, source, None, "1m", {}), AvailableToolchains())
    return [builds[0] for builds in drafter.planned(folder / "draft.yaml")]


@pytest.mark.parametrize(
    ("text", "files"),
    [
        (f"{NO_NVCC}\n$ nvcc --version\n{VERSION}", {}),
        (f"{NO_USUAL_NVCC}\n$ which nvcc\n/usr/local/cuda/bin/nvcc", {}),
        (f"{NO_RUNTIME}\n$ which nvcc\n/home/a/miniconda3/envs/b/bin/nvcc", {}),
        (f"{NO_RUNTIME}\n$ conda list\ncuda-nvcc 12.4.99 0 nvidia", {}),
        (f"nvcc -ccbin gcc-4.9 -c a.cu\n{NO_CC1PLUS}", {}),
        ("a.cu:1:10: fatal error: cufft.h: No such file or directory\n/opt/include/cufft.h", {}),
        (
            "a.cu:1:10: fatal error: nlohmann/json.hpp: No such file or directory",
            {".gitmodules": "path = json\nurl = https://example.org/nlohmann/json\n"},
        ),
        ("/usr/bin/ld: cannot find -lz", {"Makefile": "a: deps/libz.a\n\tnvcc a.cu -lz\n"}),
    ],
)
def test_no_fault_is_supposed_against_the_evidence(tmp_path, text, files):
    assert [each.supposed for each in planned(text, tmp_path, files)] == [None]


@pytest.mark.parametrize(
    ("text", "files", "fault"),
    [
        (f"{NO_USUAL_NVCC}\n$ which nvcc\n/opt/cuda/bin/nvcc", {}, "where the build looks"),
        (f"{NO_NVCC}\nIt is the same with sudo make.\n{VERSION}", {}, "build's PATH"),
        (f"{NO_RUNTIME}\n$ which nvcc\n/usr/local/bin/nvcc", {}, "a link or a copy"),
        (
            f"make: /bin/nvcc: No such file or directory\n{VERSION}",
            {"Makefile": "a.o: a.cu\n\t$(CUDA_HOME)/bin/nvcc -c a.cu\n"},
            "CUDA_HOME is not set",
        ),
    ],
)
def test_the_fault_that_fits_the_evidence_comes_first(tmp_path, text, files, fault):
    assert fault in planned(text, tmp_path, files)[0].supposed.fault


@pytest.mark.parametrize(
    ("theirs", "ours", "counts"),
    [
        ("/bin/sh: 1: nvcc: not found", NO_NVCC, True),
        (NO_CC1PLUS, "gcc: fatal error: cannot execute 'cc1plus': execvp: No such file", True),
        ("$ export CUDA_HOME=/opt/a\nmake: /opt/a/bin/nvcc: No such file", NO_USUAL_NVCC, True),
        ("make: /usr/local/cuda-10.1/bin/nvcc: No such file or directory", NO_USUAL_NVCC, False),
        (NO_USUAL_NVCC, NO_NVCC, False),
        ("No CMAKE_CUDA_COMPILER could be found.", "Specify CUDA_TOOLKIT_ROOT_DIR", False),
        (
            "The CMAKE_CUDA_COMPILER: /opt/cuda is not a full path to an existing compiler tool.",
            "The CMAKE_CUDA_COMPILER: nvcc is not a full path to an existing compiler tool.",
            False,
        ),
    ],
)
def test_only_the_very_error_counts_under_a_supposed_fault(theirs, ours, counts):
    assert is_exact_match(read(ours).error, read(theirs)) is counts


def test_a_later_error_is_followed_only_if_the_reporter_shows_it():
    error, first = read(UNDEFINED).error, f"CUDA 12.4\n$ make\n{NO_NVCC}\n"
    later = with_later_error(read(f"{first}EDIT: fixed that.\n{UNDEFINED}"), error, RULES)
    assert (later.error_text, later.output.place.file) == (UNDEFINED, "a.cu")
    assert with_later_error(read(first), error, RULES) is None
    assert with_later_error(read(f"{first}[maintainer]\n{UNDEFINED}"), error, RULES) is None


@pytest.mark.parametrize(
    ("span", "count"), [("typedef double real", 1), ("typedef float real", 0), ("make -j 4", 0)]
)
def test_quoted_code_that_the_source_has_otherwise_is_a_difference(tmp_path, span, count):
    [draft] = planned(f"{UNDEFINED}\nI have `{span}`.", tmp_path, {"a.cu": "typedef float real;\n"})
    assert len(list(edited_code(draft))) == count
