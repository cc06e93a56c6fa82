"""What the loop reads in a log, and what it concludes from that."""

import io
from types import SimpleNamespace

import pytest

from cudabox.analysis.diagnosis.diagnose import diagnose, not_understood, rules_with
from cudabox.analysis.diagnosis.remedies import Remedy
from cudabox.logs.faults import faults_in
from cudabox.logs.log import Log
from cudabox.mend.candidates import has_reached, no_toolkit_can_cause
from cudabox.mend.edits import TextEdit
from cudabox.mend.loop import Proposal

RULES = rules_with([])


def log_of(*lines):
    return Log(io.BytesIO("\n".join(lines).encode()))


def diagnosis_of(log):
    return next((each.diagnosis for each in diagnose(log, RULES)), None) or not_understood(log)


def undefined(file, line):
    return f'{file}({line}): error: identifier "gone" is undefined'


def test_faults_are_counted_by_file_wherever_a_patch_moves_them():
    before = faults_in(log_of(*(undefined("a.cu", n) for n in range(30)), undefined("b.cu", 1)))
    after = faults_in(log_of(undefined("src/a.cu", 77), "make: *** [a.o] Error 1"))
    assert (len(before), len(after), after < before) == (31, 1, True)


def test_an_error_in_a_header_counts_once_and_a_warning_never():
    warning = "a.cpp:1:2: warning: unused variable 'error' [-Wunused]"
    assert len(faults_in(log_of(undefined("a.h", 3), warning, undefined("a.h", 3)))) == 1


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("nvcc fatal   : Unsupported gpu architecture 'compute_35'", "option"),
        ("a.cpp:1:10: fatal error: zlib.h: No such file or directory", "include"),
        (undefined("a.cu", 1), "compile"),
        ("a.cpp:(.text+0xa): undefined reference to `cuInit'", "link"),
        ("sh: 1: cmake: not found", "other"),
    ],
)
def test_kinds(line, kind):
    assert [each.kind for each in faults_in(log_of(line))] == [kind]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cuda/a.cu:1:10: fatal error: theirs/alone.h: No such file or directory", True),
        ("make: *** No rule to make target 'util.o', needed by 'app'.  Stop.", True),
        ("bash: line 1: ./configure: No such file or directory", True),
        ("/usr/bin/ld: cannot find -ltheirs: No such file or directory", True),
        ("a.cu:1:10: fatal error: thrust/detail/gone.h: No such file or directory", False),
        ("a.cu:1:10: fatal error: nvToolsExt.h: No such file or directory", False),
        ("/usr/bin/ld: cannot find -lnppicom: No such file or directory", False),
        (undefined("a.cu", 1), False),
    ],
)
def test_what_no_toolkit_can_cause(line, expected):
    assert no_toolkit_can_cause(diagnosis_of(log_of(line))) is expected


HOST_ERROR = "a.cpp:3:1: error: 'gone' does not name a type"


@pytest.mark.parametrize(
    ("variable", "lines", "expected"),
    [
        ("CXXFLAGS", ["g++ -std=c++20 -c a.cpp", HOST_ERROR], True),
        ("CXXFLAGS", ["g++ -std=c++20 -c b.cpp", "g++ -c a.cpp", HOST_ERROR], False),
        ("CXXFLAGS", ["g++ -std=c++20 -std=c++14 -c a.cpp", HOST_ERROR], False),
        ("CXXFLAGS", [HOST_ERROR], False),
        ("NVCC_APPEND_FLAGS", [HOST_ERROR], False),
        ("NVCC_APPEND_FLAGS", [undefined("a.cu", 1)], True),
    ],
)
def test_whether_a_flag_was_seen_to_reach_the_failing_command(variable, lines, expected):
    edit = TextEdit(variable, ("build",), "append", "-std=c++20")
    proposal, log = Proposal((edit,), "", remedy=Remedy("compile", "-std=c++20")), log_of(*lines)
    trial = SimpleNamespace(record=SimpleNamespace(diagnosis=diagnosis_of(log)))
    assert has_reached(proposal, SimpleNamespace(log=log, trial=trial)) is expected


def test_a_files_name_may_hold_spaces():
    faults = faults_in(log_of("my src/ä b.cpp:6:22: error: no", undefined("my src/c d.cu", 3)))
    assert {each.file for each in faults} == {"ä b.cpp", "c d.cu"}
