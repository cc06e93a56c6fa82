"""Errors that have the reported words, and are not the reported error."""

import io

import pytest
from bug_reports import RULES, read

from cudabox.logs.log import Log
from cudabox.project.files import ProjectFiles
from cudabox.reproduce.failures import errors_of_failed_command
from cudabox.reproduce.lookalikes import (
    is_in_reported_file,
    may_be_only_printed,
    why_link_error_may_be_another,
)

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


def overload(line, types):
    words = 'no instance of overloaded function "atomicAdd" matches the argument list'
    return f"a.cu({line}): error: {words}\n            argument types are: ({types})\n"


def syntax(line, code=""):
    return f'a.cu({line}): error: expected a ";"\n' + (f"  {code}\n    ^\n" if code else "")


@pytest.mark.parametrize(
    ("reported", "here", "is_same"),
    [
        (overload(2, "double *, double"), overload(4, "long *, long"), False),
        (overload(2, "double *, double"), overload(90, "double *, double"), True),
        (overload(2, "at::Half *, at::Half"), overload(2, "c10::Half *, const c10::Half"), True),
        (overload(2, "double *"), overload(2, "long *") + overload(2, "double *"), True),
        (overload(2, "double *"), overload(1, "long *") + overload(7, "double *"), True),
        (overload(2, "double *").splitlines()[0], overload(4, "long *"), True),
        (syntax(2), syntax(204, "int a = 1 return a;"), False),
        (syntax(2, "x = 1 y = 2;"), syntax(204, "int a = 1 return a;"), False),
        (syntax(2, "x = 1 y = 2;"), syntax(204, "x = 1  y = 2;"), True),
        (syntax(204), syntax(9, "f() g();") + syntax(204, "int a = 1 return a;"), True),
        (syntax(200), syntax(204, "int a = 1 return a;"), False),
        (syntax(3, "}"), syntax(206, "}"), False),
        (syntax(2, "x = 1 y = 2;"), syntax(2, "int a = 1 return a;"), False),
        (GONE.format("a.cu"), GONE.format("a.cu").replace("(3)", "(204)"), True),
    ],
)
def test_the_same_words_must_be_about_the_same_code(reported, here, is_same):
    log, report = Log(io.BytesIO(here.encode())), read(reported)
    alike = filter(report.error.is_same, errors_of_failed_command(log, 1, RULES))
    assert any(is_in_reported_file(each, log, report, None) for each in alike) is is_same


@pytest.mark.parametrize(("exit_code", "is_alike"), [(139, True), (134, False), (1, False)])
def test_a_mute_crash_is_like_the_words_for_its_signal(exit_code, is_alike):
    [error] = errors_of_failed_command(Log(io.BytesIO()), exit_code, RULES)
    assert error.is_crash_like(read("Segmentation fault (core dumped)").error) is is_alike
    assert ("Segmentation fault" in error.text) is is_alike


def link_of(target):
    failed = f"make[2]: *** [CMakeFiles/{target}.dir/build.make:97: {target}] Error 1"
    return f"main.cpp:(.text+0x5): undefined reference to `foo()'\n{failed}\n"


@pytest.mark.parametrize(
    ("reported", "here", "is_in_doubt"),
    [
        (link_of("app"), link_of("tool") + link_of("app"), False),
        (link_of("app"), link_of("tool"), True),
        ("undefined reference to `foo()' is now undefined reference to `b()'", link_of("a"), True),
    ],
)
def test_a_link_error_must_be_the_reported_targets(reported, here, is_in_doubt):
    why = why_link_error_may_be_another(read(reported), Log(io.BytesIO(here.encode())))
    assert bool(why) is is_in_doubt
