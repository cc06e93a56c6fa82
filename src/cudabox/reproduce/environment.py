"""The reporter's variables, as the sandbox's."""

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

STRAY_FOLDER = f"{WORK}/.reporter/bin"

# They describe the machine or the session, and the sandbox has its own.
_LEFT_OUT = re.compile(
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
    """Those that mean something in a sandbox, and that the command line has not `fixed`.

    `used` are those that the maintainer's recipe reads, if there is one.
    """
    given = report.environment | ({} if used is None else as_variables(report, used))
    kept = {
        name: value
        for name, value in given.items()
        if not _LEFT_OUT.fullmatch(name)
        or (name == "TMPDIR" and report.error_has(Trait.LACKS_TMPDIR))
        if not re.search(r"\b[A-Za-z]:\\", value)
    }
    if given.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        kept["CUDA_VISIBLE_DEVICES"] = ""
    if "DYLD_LIBRARY_PATH" in given:
        kept.setdefault("LD_LIBRARY_PATH", given["DYLD_LIBRARY_PATH"])
    return {name: value for name, value in kept.items() if name not in fixed}


def emptied(names: Collection[str]) -> dict[str, str | None]:
    """Of these, the flags and search paths, all of which a capture would have recorded."""
    flags = {name: "" for name in sorted(names) if _FLAGS.fullmatch(name)}
    return {**flags, **{name: None for name in SEARCH_PATHS if name in names}}


def in_sandbox(
    report: BugReport,
    wanted: Mapping[str, str],
    to_sandbox: PathMap,
    spec: Spec,
    is_exact: bool,
) -> dict[str, str | None]:
    """None unsets a variable that the sandbox would have and the reporter did not.

    `is_exact` where a captured command runs, which needs nothing that it did not have.
    """
    variables: dict[str, str | None] = {name: to_sandbox(text) for name, text in wanted.items()}
    if "PATH" in wanted:
        path = _search_path(report, wanted["PATH"], to_sandbox, is_exact)
        variables |= spec.supplies.over({"PATH": path})
    if is_exact or _lacks_nvcc(report):
        variables.setdefault("CUDA_HOME", None)
    if report.is_capture and spec.setup == "image":
        variables.setdefault("LIBRARY_PATH", None)
    is_in_system = report.toolkit is not None and report.toolkit.is_in_system
    folders = [(name, f"{CUDA_HOME}/{folder}") for name, folder in _IN_SYSTEM if is_in_system]
    for name, folder in folders:  # after the reporter's own
        variables[name] = ":".join(filter(None, [variables.get(name), folder]))
    own = spec.variables
    return {name: text for name, text in variables.items() if own.get(name) != text}


def _lacks_nvcc(report: BugReport) -> bool:
    """Tell whether a capture shows the variables with which its build found no nvcc."""
    return report.is_capture and report.error_has(Trait.LACKS_NVCC)


def _search_path(report: BugReport, path: str, to_sandbox: PathMap, is_exact: bool) -> str:
    folders: list[str] = []
    first, toolkits = report.first_nvcc, f"{CUDA_HOME}/bin"
    for folder in filter(None, path.split(":")):
        if first and posixpath.dirname(first.path) == posixpath.normpath(folder):
            home = posixpath.dirname(_real_nvcc(report, to_sandbox))
            folders.append(home if first.has_profile else STRAY_FOLDER)
        if to_sandbox.is_known(folder) or not folder.startswith(("/", "~")):
            folders.append(to_sandbox(folder))
    if not (is_exact or _lacks_nvcc(report)):
        folders.append(toolkits)
    elif first is None:
        folders = [each for each in folders if each.rstrip("/") != toolkits]
    folders += [each for each in SYSTEM_PATH.split(":") if "/local/" not in each]
    return ":".join(dict.fromkeys(folders))


def _real_nvcc(report: BugReport, to_sandbox: PathMap) -> str:
    """In the sandbox, the program behind the reporter's first nvcc."""
    path = to_sandbox(report.first_nvcc.real_path) if report.first_nvcc else ""
    return path if re.fullmatch(r"/opt/cuda-[\d.]+/bin/nvcc", path) else f"{CUDA_HOME}/bin/nvcc"


def stray_nvcc_step(report: BugReport, to_sandbox: PathMap) -> Step:
    """Return the step that links nvcc into another folder, as the reporter has done."""
    nvcc = shlex.quote(_real_nvcc(report, to_sandbox))
    run = f"mkdir -p {STRAY_FOLDER}\nln -sf {nvcc} {STRAY_FOLDER}/nvcc\n"
    return Step("reporters-stray-nvcc", run, where="")
