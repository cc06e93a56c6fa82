"""A cause fits its evidence, and a log that lacks the cause is said to."""

import io

import pytest

from cudabox.analysis.diagnosis.diagnose import diagnose, explain_log, rules_with
from cudabox.logs.log import Log

INCLUDE = "/usr/local/cuda/targets/x86_64-linux/include"


def log_of(text):
    return Log(io.BytesIO(text.encode()))


def first(text):
    return explain_log(log_of(text), rules_with([]))[0]


@pytest.mark.parametrize(
    ("log", "kind", "words"),
    [
        (
            "/usr/include/c++/12/bits/stl_iterator_base_types.h(216): error: reference to void is "
            "not allowed\n  typedef _Tp& reference;\n    ^\n  detected during:\n"
            + '  instantiation of class "std::b<T>" at line 9 of /usr/include/c++/12/b.h\n' * 8
            + '  instantiation of class "std::iterator_traits<_Tp *>" at line 2 of a.cu',
            "project",
            "line 2 of a.cu",
        ),
        (
            f'{INCLUDE}/nvtx3/nvToolsExt.h:1099:45: error: macro "nvtxRangePop" passed 1 '
            "arguments, but takes just 0\n 1099 | int nvtxRangePop(void);\n      |      ^\n"
            'a.cu:1: note: macro "nvtxRangePop" defined here',
            "project",
            "macro `nvtxRangePop`, defined at a.cu:1",
        ),
        ("a.cpp:6:27: error: 'is_proxy_reference' is not a class template", "toolkit", "by 13.1"),
        (
            "undefined reference to symbol '__cxa_guard_abort@@CXXABI_1.3'",
            "link-flags",
            "libstdc++",
        ),
        (
            "a.cpp:4:6: error: 'std::array<int, 9> a' has incomplete type",
            "host-compiler",
            "<array>",
        ),
        ("a.cpp:4:6: error: 'Mine a' has incomplete type", "project", "it is not defined"),
        (
            'a.cu(4): error: name followed by "::" must be a class or namespace name',
            "project",
            "the name before `::`",
        ),
        ("/env/include/cuda_fp16.hpp(9): error: expected a type", "toolkit", "toolkit's own"),
        ("/usr/local/cuda/bin/crt/link.stub:9:1: error: bad #include", "toolkit", "toolkit's own"),
        (
            "/opt/clang/lib/clang/14.0.6/include/__clang_cuda_texture_intrinsics.h:696:13: "
            "error: no template named 'texture'",
            "host-compiler",
            "newer than this clang",
        ),
    ],
)
def test_the_cause_is_whose_the_evidence_shows(log, kind, words):
    said = first(log)
    assert (said.kind, words in said.cause) == (kind, True), said


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("Error: frobnicate needs libcublas.so.12, which is missing", "library-not-loaded"),
        ("render failed with CUDA error 700", "illegal-address"),
        ("FATAL: the CUDA toolkit could not be located", "toolkit-not-found"),
        ("Error: your NVIDIA driver is outdated", "driver-older-than-wanted"),
        ("Exception: this kernel requires sm_80 or newer", "gpu-not-supported"),
        ("error: this program was built without GPU offload", "cpu-only-package"),
    ],
)
def test_a_line_is_read_by_what_it_names(line, rule):
    assert first(line).rule.startswith(rule)


def test_a_warning_counts_only_where_no_error_is_understood():
    warning = "WARNING: no usable GPU was found"
    assert (first(warning).rule, first(warning).confidence) == ("gpu-not-usable", "guess")
    assert first(f"{warning}\nld: cannot find -lcuda").rule == "missing-at-link"
    assert diagnose(log_of(warning), rules_with([])) == []


@pytest.mark.parametrize(
    ("line", "way"),
    [
        ("ERROR: Failed building wheel for fastops", "pip install -v"),
        ("-- Configuring incomplete, errors occurred!", "CMakeConfigureLog.yaml"),
        ("make: *** [Makefile:3: all] Error 2", "VERBOSE=1"),
        ('process "/bin/sh -c ./b" did not complete successfully', "--progress=plain"),
        ("Error: llama runner process has terminated: exit status 2", "journalctl"),
    ],
)
def test_a_wrappers_last_words_lead_to_the_real_error(line, way):
    said = first(line)
    assert (said.kind, "not in this text" in said.cause) == ("unknown", True)
    assert way in said.advice
    said = first(f"ValueError: odd shape\n{line}")
    assert (said.evidence, "not in this text" in said.cause) == (("ValueError: odd shape",), False)


def test_a_warning_gives_way_to_an_error_that_has_a_cause_of_its_own():
    warning = "UserWarning: Failed to load an extension: libnvjpeg.so.12: cannot open shared object"
    assert first(f"{warning}\nRuntimeError: CUDA out of memory.").rule == "gpu-out-of-memory"
    assert first(f"{warning}\nValueError: odd shape").confidence == "guess"
    too_old = "UserWarning: The NVIDIA driver on your system is too old (found version 11040)."
    error = "RuntimeError: No CUDA GPUs are available"
    assert first(f"{too_old}\n{error}").rule == "driver-missing-or-old"
