"""Fail a GPU step whose kernel did not load, was not launched or crashed.

A program that checks no CUDA status exits with 0 after any of these. Two sources reveal them. The
driver's log explains best. The watcher, a library that the driver loads into each process, sees
more: a launch that the runtime refuses by itself, a crash after the last CUDA call, and any fault
under a driver that has no log. watcher/watcher.c describes the events that it writes.
"""

import os
import posixpath
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from cudabox.engine.interface import Folder, Job
from cudabox.knowledge.statuses import status_numbered
from cudabox.model.environment import WORK
from cudabox.model.processors import PROCESSORS
from cudabox.model.recipe import Step
from cudabox.model.wording import listed
from cudabox.runner.step import driver_log
from cudabox.runner.step.driver_log import CRASHED, NOT_LAUNCHED, NOT_LOADED, KernelFault

WATCHER_FOLDER = Path(__file__).with_name("watcher")

_VARIABLE = "CUDA_INJECTION64_PATH"
_FOLDER_IN_SANDBOX = "/cudabox/watcher"
_LIBRARY_IN_SANDBOX = f"{_FOLDER_IN_SANDBOX}/watcher.so"
# The cudaError values for "no code for this GPU" and "the driver cannot compile this PTX".
_LOADING_STATUSES = {98, 209, 218, 221, 222, 223}
# These profilers need the variable for themselves. Nsight Compute refuses to start if it is set.
PROFILER = re.compile(r"(?<![\w.-])(ncu|nsys|nvprof|nv-nsight-cu-cli)(?![\w./-])")
_NSIGHT_REFUSAL = f"To run Nsight Compute unset {_VARIABLE}".encode()
_LONGEST_SCRIPT = 1 << 18

_NOT_WATCHED = (
    f"Kernels were not watched: the step used no CUDA, or ran a profiler, or changed ${_VARIABLE}."
)
# For each case in which the watcher could have missed a fault, the note for the user.
_GAPS = {
    "unended": "The last kernels of {} were not checked, because it skipped its exit handlers.",
    "running": "Kernels of {} were still running when it ended, and were not checked.",
    "stripped": "Launches that the CUDA runtime refuses were not checked in {}, which is stripped.",
    "unread": "Launches were not checked in {}, whose file was not found when CUDA started.",
    "unwatched": "Faults in calls of {} were only checked at the program's exit.",
}


@dataclass(frozen=True)
class Watched:
    fault: KernelFault | None
    not_checked: tuple[str, ...]  # a sentence for each kind of fault that could have gone unseen


def with_kernel_checks(job: Job, step: Step, machine: str, may_watch: bool) -> Job:
    """Add the driver's log and the watcher to a GPU job. Their files go beside its log."""
    if not job.gpus:
        return job
    job = driver_log.with_driver_log(job, job.log.with_name("driver"))
    if step.may_fall_back or not may_watch or _names_a_profiler(job):
        return job
    return _with_watcher(job, job.log.with_name("watcher"), machine)


def check_kernels(job: Job, step: Step) -> Watched:
    """Tell what happened to the kernels, once the job from `with_kernel_checks` has ended."""
    if not job.gpus or step.may_fall_back:
        return Watched(None, ())
    watched = _read_events(job.log.with_name("watcher") / "events")
    fault = driver_log.find_logged_fault(job) or watched.fault
    if not fault and watched.not_checked and not driver_log.has_log(job):
        fault = driver_log.predict_loading_fault(job)
    return Watched(fault, ()) if fault else watched


def _names_a_profiler(job: Job) -> bool:
    """Tell whether the step, or a script of /work that it names, runs one of NVIDIA's profilers."""
    step_text = "\n".join([job.script, *job.variables.values()])
    words = set(re.findall(r"[\w./+-]{1,200}", step_text))
    paths = (posixpath.relpath(posixpath.join(WORK, job.directory, word), WORK) for word in words)
    files = (Path(os.path.realpath(job.work / path)) for path in paths)
    scripts = (
        file.read_text("utf-8", "replace")
        for file in files
        if file.is_relative_to(job.work.resolve())
        and os.path.isfile(file)
        and os.access(file, os.R_OK)
        and file.stat().st_size < _LONGEST_SCRIPT
    )
    return any(map(PROFILER.search, (step_text, *scripts)))


def was_in_the_way(job: Job) -> bool:
    """Tell whether a profiler that the step did not name refused to run beside the watcher."""
    is_watched = job.variables.get(_VARIABLE) == _LIBRARY_IN_SANDBOX
    return is_watched and _NSIGHT_REFUSAL in job.log.read_bytes()


def _with_watcher(job: Job, folder: Path, machine: str) -> Job:
    """Give the job the watcher in this new folder. A recipe's own value of the variable stays."""
    folder.mkdir()
    (folder / "events").touch()
    (folder / "events").chmod(0o666)  # a step that is root may run a program as another user
    if machine not in (each.name for each in PROCESSORS):
        return job
    (folder / "watcher.so").write_bytes((WATCHER_FOLDER / f"{machine}.so").read_bytes())
    variables = {_VARIABLE: _LIBRARY_IN_SANDBOX, **job.variables}
    return replace(job, variables=variables).with_folders(Folder(folder, _FOLDER_IN_SANDBOX))


def _read_events(events: Path) -> Watched:
    """Read the watcher's tab-separated events: the first fault, or else what went unchecked."""
    is_intact = events.is_file() and not events.is_symlink()  # the step could have replaced it
    lines = events.read_text("utf-8", "replace").splitlines() if is_intact else []
    programs: dict[str, Counter[str]] = defaultdict(Counter)
    details: dict[str, Counter[str]] = defaultdict(Counter)
    for fields in (line.split("\t") for line in lines):
        match fields:
            case ["refused" | "crashed" as kind, program, status, call, sizes] if status.isdigit():
                return Watched(_fault(kind, program, int(status), call, sizes), ())
            case [kind, program, detail]:
                programs[kind][program] += 1
                details[kind][detail] += 1
    if not programs["started"]:
        return Watched(None, (_NOT_WATCHED,))
    gaps = {
        "unended": programs["started"] - programs["ended"],
        "running": programs["running"],
        "stripped": details["stripped"],
        "unread": details["unread"],
        "unwatched": details["unwatched"],
    }
    hit = {kind: sorted(names) for kind, names in gaps.items() if names}
    return Watched(None, tuple(_GAPS[kind].format(listed(names, 3)) for kind, names in hit.items()))


def _fault(kind: str, program: str, number: int, call: str, sizes: str) -> KernelFault:
    status = status_numbered("runtime", number)
    words = f"{status.name} ({status.message})" if status else f"CUDA error {number}"
    if kind == "crashed":
        return KernelFault(CRASHED, (f"cudabox: a kernel of {program} crashed with {words}",))
    launch = f"a launch in {program}" + (f", with {sizes}," if sizes else "")
    line = f"cudabox: {launch} failed with {words}" + (f" from {call}" if call else "")
    return KernelFault(NOT_LOADED if number in _LOADING_STATUSES else NOT_LAUNCHED, (line,))
