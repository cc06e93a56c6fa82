"""A missing or unfit build tool leads to `tools`, and a download to `pip` or `network`."""

import io
from dataclasses import replace

import pytest
from records import TOOLCHAIN, cell

from cudabox.analysis.diagnosis.diagnose import diagnose, rules_with
from cudabox.analysis.diagnosis.siblings import Siblings
from cudabox.logs.log import Log
from cudabox.model.record import Diagnosis

AT = "CMake Error at CMakeLists.txt:1 (cmake_minimum_required):\n  "


@pytest.mark.parametrize(
    ("log", "entry"),
    [
        (AT + "CMake 3.28.1 or higher is required.  You are running version 3.25.1", "cmake=3.28"),
        (AT + "Compatibility with CMake < 3.5 has been removed from CMake.", "cmake=3"),
        (AT + 'Could NOT find Python3: Found unsuitable version "3.11.2"', "python=3.12"),
        (AT + 'By not providing "FindCUDA.cmake" in CMAKE_MODULE_PATH this project', "cmake=3.26"),
    ],
)
def test_the_advice_and_the_remedy_name_the_entry(log, entry):
    [found, *_] = diagnose(Log(io.BytesIO(f"{log}\n".encode())), rules_with([]))
    assert f"`tools: [{entry}]`" in found.diagnosis.advice
    assert ("tool", entry) in [(each.verb, each.argument) for each in found.remedies]


RETRY = "WARNING: Retrying (Retry(total=0)) after connection broken by 'NameResolutionError(…)'\n"
NO_VERSION = "ERROR: Could not find a version that satisfies the requirement numpy (from a)"


@pytest.mark.parametrize(
    ("log", "key"),
    [
        (RETRY + NO_VERSION, "`pip`"),
        ("ModuleNotFoundError: No module named 'numpy'", "`pip: [numpy]`"),
        ("ModuleNotFoundError: No module named 'einops'", "`pip`"),
        ("fatal: unable to access 'https://a.test/': Could not resolve host: a.test", "`network"),
        ("curl: (6) Could not resolve host: a.test", "`network"),
        ("wget: unable to resolve host address 'a.test'", "`network"),
        ("URLError: <urlopen error [Errno -3] Temporary failure in name resolution>", "`network"),
        (NO_VERSION, None),
    ],
)
def test_what_a_step_cannot_download_leads_to_the_key_that_supplies_it(log, key):
    found = diagnose(Log(io.BytesIO(f"{log}\n".encode())), rules_with([]))
    assert [key in each.diagnosis.advice for each in found] == ([True] if key else [])


@pytest.mark.parametrize(
    ("log", "advice"),
    [
        ("make: 3.12: No such file or directory", "Call that `py`"),
        ("./configure: line 9: 3.12: command not found", "Call that `py`"),
        (
            AT + 'Each download failed! status_string: "Could not connect to server"',
            "`network: fetch`",
        ),
        ("./install.sh: 2: cannot create /bin/dep: Read-only file system", "`prefix: true`"),
        ("install: cannot create regular file '/usr/local/a': Read-only file system", "$PREFIX"),
    ],
)
def test_what_only_the_sandbox_does_to_a_build_leads_to_its_remedy(log, advice):
    [found, *_] = diagnose(Log(io.BytesIO(f"{log}\n".encode())), rules_with([]))
    assert advice in found.diagnosis.advice


def test_code_that_builds_with_another_version_of_a_tool_is_not_just_wrong():
    def with_numpy(result, version, **axes):
        toolchain = replace(TOOLCHAIN, tools=f"numpy {version}.0")
        return cell(result, changes={"toolchain": toolchain}, numpy=version, **axes)

    said = Diagnosis("its own code has an error", "project", "compile", (), "", "compile-error")
    newer, other_flags = with_numpy("failed", "2.3", o="1"), with_numpy("failed", "2.2", o="2")
    siblings = Siblings([with_numpy("passed", "2.2", o="1"), newer, other_flags])
    refined = siblings.refine(newer, said)
    assert refined.kind == "environment"
    assert refined.cause.startswith("the same step passes with numpy 2.2")
    assert siblings.refine(other_flags, said) == said


def test_an_error_that_the_project_instantiates_in_the_library_is_not_put_down_to_gcc():
    log = """/usr/include/c++/12/bits/stl_iterator_base_types.h(216): error: reference to void
        typedef _Tp& reference;
                   ^
          detected during:
            instantiation of class "std::iterator_traits<_Tp *> [with _Tp=void]" at line 2 of a.cu
    """
    [found] = diagnose(Log(io.BytesIO(log.encode())), rules_with([]))
    assert found.diagnosis.kind == "project"
    assert "line 2 of a.cu" in found.diagnosis.cause


def test_a_bare_optimisation_flag_is_not_taken_for_an_unknown_option():
    [found] = diagnose(Log(io.BytesIO(b"nvcc fatal   : '-c': expected a number")), rules_with([]))
    assert [(each.verb, each.argument) for each in found.remedies] == [("replace", "-O -O1")]
