"""The toolchain fits together, and the reported error can occur with it."""

import pytest
from bug_reports import AvailableToolchains, read

from cudabox.project.files import ProjectFiles
from cudabox.reproduce.nearest import picks
from cudabox.reproduce.occurrence import can_occur, cure_by
from cudabox.reproduce.python import python_setup, without_python
from cudabox.reproduce.typed import offline_install

REMOVED_IN_13 = 'a.cu(3): error: class "cudaDeviceProp" has no member "clockRate"'
TOO_NEW_A_GPU = "nvcc fatal   : Unsupported gpu architecture 'compute_89'"
THC = "a.cu:3:10: fatal error: THC/THC.h: No such file or directory"
DISPATCH = "a.cpp:1:2: error: cannot convert 'const at::DeprecatedTypeProperties' to 'c10::X'"
UNKNOWN = 'a.cu(3): error: identifier "own_name" is undefined'
NO_CSTDINT = "a.cpp:9:10: error: 'uint32_t' does not name a type"


def first(report):
    return picks(report, AvailableToolchains(), ())[0]


@pytest.mark.parametrize(
    ("text", "versions"),
    [
        (REMOVED_IN_13, ["13.0", "13.2"]),
        (f"CUDA 12.9\n{REMOVED_IN_13}", ["12.9"]),  # the reporter knows better than the index
        (f"export CUDA_HOME=/usr/local/cuda-12.9\n{REMOVED_IN_13}", ["13.0"]),
        (f"CUDA 11.7\n{TOO_NEW_A_GPU}", ["11.2"]),
        (f"CUDA 10.2\n{UNKNOWN}", ["11.2"]),
        (f"Ubuntu 24.04\n/usr/bin/nvcc -c a.cu\n{UNKNOWN}", ["12.1", "12.9", "13.2"]),
        (f"CUDA 11.8, PyTorch 2.1.0\n{UNKNOWN}", ["11.8", "12.1"]),
        (f"CUDA 11.8, PyTorch 2.1.0\n{THC}", ["12.1", "11.8"]),
        (f"PyTorch 2.6.0\n{UNKNOWN}", ["12.4", "12.9"]),
        (UNKNOWN, ["12.9", "13.2", "11.8"]),
        (f"Ubuntu 18.04\n{UNKNOWN}", ["11.8", "12.9", "13.2"]),
        (f"Ubuntu 18.04, gcc 12\n{UNKNOWN}", ["12.9", "13.2", "11.8"]),
        (f"/usr/local/cuda-11/bin/nvcc -c a.cu\n{UNKNOWN}", ["11.8", "11.2"]),
        # The oldest that refuses an architecture has most of the others that a project names.
        ("nvcc fatal   : Unsupported gpu architecture 'compute_30'", ["11.8", "12.9", "13.2"]),
        (
            f'{UNKNOWN}\n1 error detected in the compilation of "/tmp/tmpxft_0_a.cpp1.ii".',
            ["11.8", "12.9", "13.2"],
        ),
        ("make: nvcc: Command not found", ["12.9"]),
        ("gcc: error trying to exec 'cc1plus': execvp: No such file or directory", ["12.9"]),
    ],
)
def test_toolkits(text, versions):
    assert [each.cuda for each in picks(read(text), AvailableToolchains(), ())] == versions


def test_an_old_source_starts_with_an_old_toolkit_unless_the_report_is_newer():
    def start(text, year):
        return picks(read(text), AvailableToolchains(), (), year=year)[0].cuda

    assert [start(UNKNOWN, year) for year in (2017, 2024)] == ["11.8", "12.9"]
    assert start(f"Ubuntu 24.04\n{UNKNOWN}", 2017) == "12.9"
    assert start(REMOVED_IN_13, 2017) == "13.0"


def test_a_pytorch_that_only_a_sentence_names_gives_way_to_the_error():
    report = read(f"I could not install the pytorch 1.4.0 that it asks for.\n{THC}")
    assert report.value("torch") == "1.4.0"
    assert cure_by(report, "torch").rules_out("1.4.0")


def test_where_the_error_cannot_occur():
    assert [can_occur(read(REMOVED_IN_13), each) for each in ("12.9.1", "13.0.3")] == [False, True]
    assert can_occur(read(UNKNOWN), "12.9.1")


@pytest.mark.parametrize(
    ("text", "gcc"),
    [
        (f"CUDA 12.1, gcc 13\n{UNKNOWN}", "12"),  # which nvcc would refuse
        (f"CUDA 12.1, gcc 13\n{NO_CSTDINT}", "13"),
        (f"CUDA 11.3, Ubuntu 22.04\n{UNKNOWN}", "10"),
        (NO_CSTDINT, "14"),
        (f"CUDA 12.1, PyTorch 2.1.0\n{UNKNOWN}", "11"),
        (f"CUDA 11.3, PyTorch 1.12\n{THC}", "9"),
    ],
)
def test_compilers(text, gcc):
    assert first(read(text)).compiler == ("gcc", gcc)


def python_of(report):
    setup = python_setup(report, None, AvailableToolchains(), first(report).release)
    return [*setup.tools, *setup.pip], " ".join(setup.differences)


@pytest.mark.parametrize(
    ("text", "python", "torch", "difference"),
    [
        (f"PyTorch 2.6.0, Python 3.10\n{DISPATCH}", "3.10", "2.6.0", ""),
        (DISPATCH, "3.12", "2.6.0", "2.6.0 is a guess"),
        (f"CUDA 11.3, PyTorch 1.11, Python 3.8\n{THC}", "3.8", "1.13.1", "1.11 cannot be had"),
        (f"CUDA 10.1, PyTorch 1.4, Python 3.6\n{UNKNOWN}", "3.6", "1.4.0", ""),
        (f"Python 3.7\n{THC}", "3.7", "1.13.1", "is a guess"),
        (f"PyTorch 2.9.0, Python 3.8\n{DISPATCH}", "3.10", "2.9.0", "Python 3.8 in the report"),
        (
            "RuntimeError: The detected CUDA version (12.1) mismatches the version that was used "
            "to compile PyTorch (11.7).",
            "3.11",
            "2.0.1",
            "is a guess",
        ),
    ],
)
def test_python_and_pytorch(text, python, torch, difference):
    packages, differences = python_of(read(text))
    assert packages[:2] == [f"python={python}", f"torch=={torch}"]
    assert difference in differences if difference else not differences


def test_an_old_pytorch_gets_the_setuptools_that_it_can_import():
    assert "setuptools<70" in python_of(read(f"PyTorch 2.1.0\n{THC}"))[0]
    assert "setuptools<70" not in python_of(read(f"PyTorch 2.6.0\n{THC}"))[0]


def test_what_is_set_overrules_the_report():
    report = read(f"PyTorch 2.6.0, Python 3.10\n{DISPATCH}")
    packages, differences = python_of(report.with_overrides(["torch=2.5", "python=3.11"]))
    assert packages == ["python=3.11", "torch==2.5.1"]
    assert "PyTorch 2.6.0 in the report" in differences
    assert python_of(report.with_overrides(["cuda=13.0"]))[0][1] == "torch==2.11.0"
    assert "--set asks for PyTorch 2.4" in python_of(report.with_overrides(["torch=2.4"]))[1]
    assert first(read(REMOVED_IN_13).with_overrides(["cuda=12.9"])).cuda == "12.9"


def test_versions_that_the_build_does_not_use_are_named():
    differences = without_python(read("PyTorch 2.6.0").with_overrides(["python=3.11"])).differences
    assert [each.rpartition("use ")[2] for each in differences] == ["Python 3.11", "PyTorch 2.6.0"]


def test_nvcc_refuses_a_gcc_only_where_that_is_the_error():
    refusal = "a.h:1:2: error: #error -- unsupported GNU version! gcc versions later than 12"
    assert first(read(f"CUDA 12.1, gcc 13\n{NO_CSTDINT}")).is_gcc_too_new
    assert not first(read(f"CUDA 12.1, gcc 13\n{refusal}")).is_gcc_too_new


@pytest.mark.parametrize(
    ("typed", "run"),
    [
        ("python3 setup.py develop --user; a", "python3 setup.py build_ext --inplace; a"),
        ("python setup.py install", "pip install --verbose --no-build-isolation --no-deps ."),
    ],
)
def test_nothing_is_installed_into_pythons_own_folder(typed, run, tmp_path):
    assert offline_install(typed, ProjectFiles(tmp_path, (), lambda: None)) == run
