"""Choose the PyTorch and Python nearest to a bug report's that build with a given CUDA.

A report gives only version numbers. The packages' names come from the maintainer's source.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from cudabox.knowledge.gpus import architecture_of_gpu
from cudabox.knowledge.releases import framework_releases
from cudabox.logs.facts import TOPICS
from cudabox.model.supplies import name_of
from cudabox.model.versions import is_within, series, version_order
from cudabox.project.draft import RecipeDraft
from cudabox.reproduce.available import AvailableToolchains
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.occurrence import cure_by, cures_named, distance
from cudabox.toolchain.tools.tools import DEFAULT_PYTHON

# Scripts and makefiles also call it through a variable, as in `$PYTHON setup.py`.
USES_PYTHON = re.compile(r"\b(pip3?|python[\d.]*|pytest)\s|\$\W?PY\w*\W*\s\S+\.py\s")

# Pins that an old PyTorch needs, each with the first release that does without it.
_PINS = {"setuptools<70": (2, 2), "numpy<2": (2, 3)}
# From this release on, an extension's build refuses an nvcc of another major version.
_FIRST_TO_CHECK_NVCC = (1, 10)
_PYTORCH_NAME = re.compile(r"\b(at|c10|torch)::|\b(ATen|THC?|c10|torch)/")


@dataclass(frozen=True)
class PyTorch:
    release: str
    python: str  # X.Y
    misfit: tuple[object, ...]  # a sort key: the smallest is the nearest to the report


def built_for(release: str | None) -> str | None:
    """Return the CUDA of the wheel that pip installs by default."""
    known = {each.version: each.cuda for each in framework_releases("pytorch")}
    return known.get(series(release or ""))


def first_to_fail(report: BugReport) -> str | None:
    """Return the first PyTorch release with the error. In later ones other errors may hide it."""
    cure = cure_by(report, "torch")
    versions = [each.version for each in framework_releases("pytorch")]
    changes = (new for old, new in itertools.pairwise(versions) if cure.rules_out(old))
    return next((each for each in changes if not cure.rules_out(each)), None)


def is_about_pytorch(report: BugReport) -> bool:
    return bool(cures_named(report, "torch") or _PYTORCH_NAME.search(report.error_text))


def shows_pytorch(report: BugReport) -> bool:
    is_in_log = re.search(r"-packages/torch/|/torch/(include|utils/cpp_extension)", report.text)
    return bool(report.wanted("torch") or is_in_log or is_about_pytorch(report))


def nearest_pytorch(report: BugReport, available: AvailableToolchains, cuda: str) -> PyTorch | None:
    wanted, python = report.wanted("torch"), report.wanted("python")
    cure, pythons_of = cure_by(report, "torch"), available.pytorch_releases()
    # If the report names no PyTorch, prefer one that was built for the reporter's CUDA.
    era = report.value("torch-cuda") or report.value("runtime-cuda") or report.value("cuda") or cuda
    # Normally PyTorch must accept the toolkit, but here its refusal may be the reported error.
    must_mismatch = "mismatches the version" in report.error_text

    def candidate(release: str) -> PyTorch:
        target = series(python or DEFAULT_PYTHON.partition("=")[2])
        its_python = min(pythons_of[release], key=lambda each: distance(each, target))
        is_wanted = bool(wanted and is_within(release, wanted))
        misfit = (
            "torch" in report.settings and not is_wanted,
            _is_refused(release, cuda) != must_mismatch,
            *(cure.rank(series(release), series(wanted)) if wanted else [cure.rules_out(release)]),
            not is_wanted,
            bool(python) and its_python != target,
            distance(built_for(release) or "0", era),
        )
        return PyTorch(release, its_python, misfit)

    newest_first = sorted(pythons_of, key=version_order, reverse=True)
    return min(map(candidate, newest_first), key=lambda each: each.misfit, default=None)


def _is_refused(release: str, cuda: str) -> bool:
    """Tell whether a PyTorch cannot build extensions with a toolkit."""
    major = version_order(cuda)[0]
    if version_order(release) < _FIRST_TO_CHECK_NVCC:
        return major > 11  # its headers use what CUDA 12 removed
    wheel_cuda = built_for(release) or framework_releases("pytorch")[-1].cuda
    return version_order(wheel_cuda)[0] != major


@dataclass(frozen=True)
class PythonSetup:
    tools: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    differences: tuple[str, ...] = ()


def without_python(report: BugReport) -> PythonSetup:
    """Name the versions that were read or set, for a build that runs no Python."""
    named = [f"{TOPICS[each]} {v}" for each in ("python", "torch") if (v := report.wanted(each))]
    return PythonSetup(differences=tuple(f"this build does not use {each}" for each in named))


def python_setup(
    report: BugReport, build: RecipeDraft | None, available: AvailableToolchains, cuda: str
) -> PythonSetup:
    """Return what a build needs of Python, in the versions nearest to the report's."""
    python, notes = report.wanted("python"), list[str]()
    pip, variables = [*build.pip] if build else [], dict(build.env if build else {})
    needs_pytorch = shows_pytorch(report) or (build and build.pytorch is not None)
    if needs_pytorch and (pytorch := nearest_pytorch(report, available, cuda)):
        python, age = report.settings.get("python", pytorch.python), version_order(pytorch.release)
        pip += [f"torch=={pytorch.release}", *(e for e, since in _PINS.items() if age < since)]
        variables["TORCH_CUDA_ARCH_LIST"] = _architectures(report, pytorch.release)
        notes += _pytorch_differences(report, pytorch.release, cuda)
    if python and (theirs := report.value("python")) and series(theirs) != series(python):
        notes.append(f"Python {theirs} in the report, and {series(python)} here")
    # What the reporter's build lacked must be lacking here too.
    absent = re.findall(r"No module named '(\w+)", report.error_text)
    packages = tuple(each for each in pip if name_of(each) not in absent)
    unpinned = () if pip else ("python",)  # pip packages bring a Python anyway
    tools = (f"python={series(python)}",) if python else unpinned
    return PythonSetup(tools, packages, variables, tuple(notes))


def _architectures(report: BugReport, release: str) -> str:
    """Return TORCH_CUDA_ARCH_LIST: the reporter's if the error is about it, or a safe value."""
    gpu = architecture_of_gpu(report.value("gpu") or "")
    numbers = re.findall(r"\b(?:compute|sm)_(\d{2,3})\b", report.text) or ([gpu[1]] if gpu else [])
    if numbers and report.error and report.error.diagnosis.kind == "architecture":
        return ";".join(f"{each / 10:.1f}" for each in sorted(set(map(int, numbers))))
    return "8.0+PTX" if version_order(release) >= (1, 7) else "7.5+PTX"


def _pytorch_differences(report: BugReport, release: str, cuda: str) -> Iterator[str]:
    theirs, their_cuda = report.value("torch"), report.value("torch-cuda")
    if theirs is None:
        chosen = "is set" if "torch" in report.settings else "is a guess"
        yield f"the report names no PyTorch; {release} {chosen}"
    elif not is_within(release, theirs) and "torch" in report.settings:
        yield f"PyTorch {theirs} in the report, and {release} here"
    elif not is_within(release, theirs):
        yield f"PyTorch {theirs} cannot be had for CUDA {cuda}; {release} stands in for it"
    if (wanted := report.settings.get("torch")) and not is_within(release, wanted):
        yield f"--set asks for PyTorch {wanted}, which pip's index lacks"
    if their_cuda and (ours := built_for(release)) and ours != their_cuda:
        yield f"the reporter's PyTorch is for CUDA {their_cuda}, and pip's index has it for {ours}"
