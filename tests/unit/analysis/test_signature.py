import io
import itertools

import pytest
from failure_cases import CASES

from cudabox.analysis.diagnosis.diagnose import rules_with
from cudabox.analysis.diagnosis.signature import signature
from cudabox.logs.log import Log

GONE = 'a.cu(3): error: identifier "cudaThreadSynchronize" is undefined'
MISCALLED = "b.c:9:5: error: too few arguments to function 'cuCtxCreate_v4'"


def of(text):
    return signature(Log(io.BytesIO(text.encode())), rules_with([]))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            GONE,
            "/home/a/x.cpp:70:1: error: \u2018cudaThreadSynchronize\u2019 was not declared",
        ),
        (f"{GONE}\n{MISCALLED}", f"{MISCALLED}\n{GONE}"),
        (GONE, f"{GONE}\n{MISCALLED}"),
        ("undefined reference to `cudaMalloc'", "undefined reference to `cudaLaunchKernel'"),
        (
            "./a: libcudart.so.12: cannot open shared object file",
            "./b: libcudart.so.13: cannot open shared object file",
        ),
        (
            "ptxas a.ptx, line 1; fatal : Unsupported .version 8.7; current version is '8.1'",
            "ptxas a.ptx, line 1; fatal : Unsupported .version 8.7; current version is '8.5'",
        ),
        ("Library not loaded: @rpath/libcufft.dylib", "libcufft.so.11 => not found"),
        (
            "a.c:1:2: fatal error: b.h: No such file or directory",
            "gcc a.c -lnvrtc\na.c:1:2: fatal error: b.h: No such file or directory",
        ),
        ("test 12 failed in /tmp/a/run.sh after 0.3 s", "test 12 failed in /work/run.sh after 2 s"),
    ],
)
def test_the_same_failure_in_other_words(one, other):
    assert of(one).is_same(of(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (GONE, f"{MISCALLED}\n{GONE}"),
        (GONE, GONE.replace("ThreadSynchronize", "ThreadExit")),
        ("undefined reference to `cudaMalloc'", "undefined reference to `cuInit'"),
        ("undefined reference to `own()'", "undefined reference to `other()'"),
        ("a.cu(1): error: #error first", "a.cu(1): error: #error second"),
        ("the flux failed", "the pump failed"),
    ],
)
def test_other_failures(one, other):
    assert not of(one).is_same(of(other))
    assert not of(other).is_same(of(one))


def test_the_reported_cases_differ_unless_they_lack_the_same_thing():
    logs = {path.parent.name: of(path.read_text()) for path in CASES.glob("reported/*/log.txt")}
    same = {(a, b) for a, b in itertools.combinations(sorted(logs), 2) if logs[a].is_same(logs[b])}
    assert same == {
        ("link-order-as-needed", "missing-lcudart"),
        ("ptx-newer-than-ptxas", "ptxas-from-older-toolkit"),
    }
