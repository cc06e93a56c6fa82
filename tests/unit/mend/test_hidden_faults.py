"""What compiles and is wrong is ported or listed."""

import pytest
from porting import TextFiles

from cudabox.mend.architectures import Wanted, retargeted, stops_at_ptx
from cudabox.mend.patching.code_for_gpus import gaps_for_substitutes
from cudabox.mend.patching.cpp import Source
from cudabox.mend.patching.hidden import hidden_faults
from cudabox.mend.patching.sites import ByHand
from cudabox.model.record import CellRecord, StepRecord, ToolchainRecord


def answers(code, cuda="13.2", path="a.cu", is_ptx=True, main=""):
    toolchain = ToolchainRecord("", "slim", cuda, cuda, "gcc 13.3", "debian12", "")
    steps = (StepRecord("build", "passed", compiled_sources=("a",)),)
    cell = CellRecord("", {}, "passed", steps, "", toolchain=toolchain)
    files = TextFiles({"a.cu": main, path: f"__global__ void k(int v) {{\n{code}\n}}\n"})
    found = hidden_faults(files, cell, stops_at_ptx=is_ptx)
    return ["by hand" if isinstance(each, ByHand) else "ported" for each in found]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("v = __ballot(v);", ["ported"]),
        ("if (v) v = __any(v);", ["by hand"]),
        ('asm("shfl.down.b32 %0, %0, 1, 31;" : "+r"(v));', ["by hand"]),
        ('asm("shfl.sync.down.b32 %0, %0, 1, 31, -1;" : "+r"(v));  // vote.all.pred', []),
        ("#if CUDA_VERSION < 9000\nv = __ballot(v);\n#endif", []),
        ("#define __all(p) __all_sync(__activemask(), p)\nv = __all(v);", []),
    ],
)
def test_old_warp_functions_in_ptx_that_no_ptxas_has_seen(code, expected):
    assert answers(code) == expected
    assert answers(code, is_ptx=False) == answers(code, path="not_built.cu") == []
    assert answers(code, path="part.cu", main='#include "part.cu"\n') == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("nodes, 0, cudaStreamSetCaptureDependencies", ["ported"]),
        ("nullptr, 0, flags", ["ported"]),
        ("nodes, 0, flags", ["by hand"]),
        ("nodes, 0, 0", []),
        ("nodes, nullptr, count", []),
        ("nodes, 0, count, cudaStreamSetCaptureDependencies", []),
    ],
)
def test_a_count_of_0_that_cuda_13_takes_for_edge_data(arguments, expected):
    code = f"cudaStreamUpdateCaptureDependencies(s, {arguments});"
    assert (answers(code), answers(code, "12.9")) == (expected, [])


@pytest.mark.parametrize(
    ("dialect", "text", "cuda", "expected"),
    [
        ("shell", "nvcc -arch=compute_75 a.cu", "13.2", True),
        ("shell", "nvcc -arch=compute_60 a.cu", "12.9", False),
        ("shell", "nvcc -arch=sm_75 a.cu", "13.2", False),
        ("shell", "nvcc a.cu", "13.2", False),
        ("shell", "nvcc -ptx a.cu", "13.2", True),
        ("shell", "nvcc -ptx a.cu", "12.9", False),
        ("make", "SMS = 75\nA = -gencode arch=compute_$(SMS),code=compute_$(SMS)", "13.2", True),
        ("cmake", "set(CMAKE_CUDA_ARCHITECTURES 75-virtual)", "13.2", True),
        ("cmake", "set(CMAKE_CUDA_ARCHITECTURES 75 80-virtual)", "13.2", False),
    ],
)
def test_which_builds_stop_at_ptx(dialect, text, cuda, expected):
    assert stops_at_ptx([(f"{text}\n", dialect)], cuda) == expected


def test_a_list_keeps_some_machine_code():
    assert (
        retargeted("ARCHS", "50-real;75-virtual", Wanted("known", "13.2")) == "75-real;75-virtual"
    )


@pytest.mark.parametrize(
    ("tests", "has_gap"),
    [
        ("#if @ == 600\n#elif @ >= 800", True),
        ("#if defined(@) && (@ < 700)\n#elif @ >= 800", True),
        ("#if @ == 600 || @ == 610", True),
        ("#if @ >= 600 && @ < 700", True),
        ("#if @ == 600\n#else", False),
        ("#if @ == 600\n#elif @ >= 700", False),
        ("#if @ <= 700\n#endif\n#if @ >= 800", True),
        ("#if @ <= 700\n#endif\n#if @ > 700", False),
        ("#if @ <= 700\n#endif\nvoid f() {\n#if @ >= 800", False),
        ("#if @ <= 700\n#endif\n#if @ >= 900", False),
        ("#if @ < 700", False),
        ("#if @ >= 800", False),
    ],
)
def test_a_substitute_must_get_code_where_the_dropped_gpu_had_some(tests, has_gap):
    source = Source(f"{tests}\n#endif\n".replace("@", "__CUDA_ARCH__"), "k.cu")
    files = TextFiles({"Makefile": "SMS = 75 80\n"})
    files.edited = lambda: ["Makefile"]
    files.unedited = lambda: TextFiles({"Makefile": "SMS = 60 80\n"})
    assert [each.line for each in gaps_for_substitutes(files, [source], "13.2")] == [1] * has_gap
