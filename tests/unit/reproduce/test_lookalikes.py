"""Errors that have the reported words, and are not the reported error."""

import io

import pytest
from bug_reports import RULES, read

from cudabox.logs.log import Log
from cudabox.project.files import ProjectFiles
from cudabox.reproduce.failures import errors_of_failed_command
from cudabox.reproduce.lookalikes import is_in_reported_file, may_be_only_printed

GONE = '{}(3): error: identifier "cudaThreadSynchronize" is undefined'
IN_A_HEADER = """\
In file included from {}:15:
/env/site-packages/torch/include/ATen/Dispatch.h:199:48: error: cannot convert \
'const at::DeprecatedTypeProperties' to 'c10::ScalarType'
"""
TOO_NEW = """\
In file included from {}:1:
/usr/local/cuda/include/crt/host_config.h:143:2: error: #error -- unsupported GNU version!
"""


@pytest.mark.parametrize(
    ("reported", "here", "is_same"),
    [
        (GONE.format("/home/me/p/src/a.cu"), GONE.format("../src/a.cu"), True),
        (GONE.format("src/a.cu"), GONE.format("src/b.cu"), False),
        (GONE.format("src/a.cu"), GONE.format("old/a.cu"), False),
        (GONE.format("/home/me/mine.cu"), GONE.format("src/a.cu"), False),
        (GONE.partition(" ")[2], GONE.format("src/b.cu"), True),
        (IN_A_HEADER.format("p/src/a.cu"), IN_A_HEADER.format("/work/src/a.cu"), True),
        (IN_A_HEADER.format("p/src/a.cu"), IN_A_HEADER.format("/work/src/b.cu"), False),
        (IN_A_HEADER.format("a.cu"), IN_A_HEADER.format("b.cu") + IN_A_HEADER.format("a.cu"), True),
        (TOO_NEW.format("src/a.cu"), TOO_NEW.format("src/b.cu"), True),
    ],
)
def test_the_file_must_be_the_reported_one(tmp_path, reported, here, is_same):
    for name in ("src/a.cu", "src/b.cu", "old/a.cu"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    log, files = Log(io.BytesIO(here.encode())), ProjectFiles(tmp_path, (), lambda: None)
    error = errors_of_failed_command(log, 1, RULES)[0]
    assert is_in_reported_file(error, log, read(reported), files) is is_same


@pytest.mark.parametrize(
    ("command", "is_printed"),
    [
        ("make; echo 'a.cu(3): error: identifier \"cudaThreadSynchronize\" is undefined'", True),
        (
            r"sh -c 'printf a.cu\(3\):\ error:\ identifier\ cudaThreadSynchronize\ is\ undefined'",
            True,
        ),
        ("make || cat old.log", True),
        ("make; tail old.log >&2; false", True),
        ("make -v; echo YS5jdQ== | base64 -d; false", True),
        (r"make -v; printf '\x61.cu'; false", True),
        ("make 2>&1 | tail -n 20", False),
        ("echo building && make -j$(nproc) || echo failed", False),
        ("sed -i s/35/75/ Makefile && cat a.in > a.h && make", False),
    ],
)
def test_which_commands_may_only_print_the_error(command, is_printed):
    report = read(GONE.format("a.cu"))
    assert may_be_only_printed(report.error, [command], report, None) is is_printed


def test_a_variable_may_print_it_too():
    report = read("ValueError: odd\nexport CC='echo ValueError: odd; false'\n$ make")
    assert may_be_only_printed(report.error, ["make"], report, None)
