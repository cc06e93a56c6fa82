"""Translate the reporter's environment variables into the sandbox's, for `cudabox repro`."""

import posixpath
import re
import shlex
from collections.abc import Collection, Mapping

from cudabox.analysis.diagnosis.traits import Trait
from cudabox.model.environment import CUDA_HOME, SYSTEM_PATH, WORK
from cudabox.model.recipe import Step
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.flags import as_variables
from cudabox.reproduce.paths import PathMap
from cudabox.toolchain.interface import Spec

STRAY_FOLDER = f"{WORK}/.reporter/bin"  # for a link to nvcc from outside its toolkit

# These variables describe the reporter's machine or session, and the sandbox has its own.
_MACHINE_SPECIFIC = re.compile(
    r"HOME|TMPDIR|JOBS|TZ|LANG|LC_\w+|NVIDIA_\w+|CUDA_VERSION|CUDA_VISIBLE_DEVICES|LOADEDMODULES"
    r"|VIRTUAL_ENV|DYLD_\w+|SDKROOT|MACOSX_\w+"
)
SEARCH_PATHS = ("LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH")
_FLAGS = re.compile(r"\w*FLAGS|LDLIBS|LIBS|CUDAARCHS")
# What a distribution's toolkit has without any variable.
_IN_SYSTEM = (("CPATH", "include"), ("LIBRARY_PATH", "lib64"), ("LIBRARY_PATH", "lib64/stubs"))


def reporters_variables(
    report: BugReport, used: Collection[str] | None, fixed: Collection[str]
) -> dict[str, str]:
    """Return the reporter's variables that apply in a sandbox, except those `fixed` by --set.

    `used` are the variables that the maintainer's recipe reads, if there is one.
    """
    given = report.environment | ({} if used is None else as_variables(report, used))
    kept = {
        name: value
        for name, value in given.items()
        if not _MACHINE_SPECIFIC.fullmatch(name)
        or (name == "TMPDIR" and report.error_has(Trait.LACKS_TMPDIR))
        if not re.search(r"\b[A-Za-z]:\\", value)  # a Windows path
    }
    if given.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        kept["CUDA_VISIBLE_DEVICES"] = ""
    if "DYLD_LIBRARY_PATH" in given:
        kept.setdefault("LD_LIBRARY_PATH", given["DYLD_LIBRARY_PATH"])
    return {name: value for name, value in kept.items() if name not in fixed}


def emptied(names: Collection[str]) -> dict[str, str | None]:
    """Return values that clear the flag and search-path variables among these names."""
    flags = {name: "" for name in sorted(names) if _FLAGS.fullmatch(name)}
    return {**flags, **{name: None for name in SEARCH_PATHS if name in names}}


def in_sandbox(
    report: BugReport,
    wanted: Mapping[str, str],
    to_sandbox: PathMap,
    spec: Spec,
    is_exact: bool,
) -> dict[str, str | None]:
    """Return the variables with the sandbox's paths. None unsets one that the reporter lacked.

    `is_exact` means that a captured command is replayed, so nothing is added to help it.
    """
    variables: dict[str, str | None] = {name: to_sandbox(text) for name, text in wanted.items()}
    if "PATH" in wanted:
        path = _search_path(report, wanted["PATH"], to_sandbox, is_exact)
        variables |= spec.supplies.over({"PATH": path})
    if is_exact or _lacks_nvcc(report):
        variables.setdefault("CUDA_HOME", None)
    if report.is_capture and spec.setup == "image":
        variables.setdefault("LIBRARY_PATH", None)
    if report.toolkit and report.toolkit.is_in_system:
        for name, folder in _IN_SYSTEM:  # these go after the reporter's own folders
            variables[name] = ":".join(filter(None, [variables.get(name), f"{CUDA_HOME}/{folder}"]))
    defaults = spec.variables
    return {name: text for name, text in variables.items() if defaults.get(name) != text}


def _lacks_nvcc(report: BugReport) -> bool:
    """Tell whether a capture shows the variables with which its build found no nvcc."""
    return report.is_capture and report.error_has(Trait.LACKS_NVCC)


def _search_path(report: BugReport, path: str, to_sandbox: PathMap, is_exact: bool) -> str:
    """Translate the reporter's PATH, so that its first nvcc stays first."""
    folders: list[str] = []
    first, toolkit_bin = report.first_nvcc, f"{CUDA_HOME}/bin"
    for folder in filter(None, path.split(":")):
        if first and posixpath.dirname(first.path) == posixpath.normpath(folder):
            home = posixpath.dirname(_real_nvcc(report, to_sandbox))
            folders.append(home if first.has_profile else STRAY_FOLDER)
        if to_sandbox.is_known(folder) or not folder.startswith(("/", "~")):
            folders.append(to_sandbox(folder))
    if not (is_exact or _lacks_nvcc(report)):
        folders.append(toolkit_bin)
    elif first is None:
        folders = [each for each in folders if each.rstrip("/") != toolkit_bin]
    folders += [each for each in SYSTEM_PATH.split(":") if "/local/" not in each]
    return ":".join(dict.fromkeys(folders))


def _real_nvcc(report: BugReport, to_sandbox: PathMap) -> str:
    """Return the sandbox's path of the program behind the first nvcc on the reporter's PATH."""
    path = to_sandbox(report.first_nvcc.real_path) if report.first_nvcc else ""
    return path if re.fullmatch(r"/opt/cuda-[\d.]+/bin/nvcc", path) else f"{CUDA_HOME}/bin/nvcc"


def stray_nvcc_step(report: BugReport, to_sandbox: PathMap) -> Step:
    """Return the step that links nvcc into another folder, as the reporter has done."""
    nvcc = shlex.quote(_real_nvcc(report, to_sandbox))
    run = f"mkdir -p {STRAY_FOLDER}\nln -sf {nvcc} {STRAY_FOLDER}/nvcc\n"
    return Step("reporters-stray-nvcc", run, where="")
