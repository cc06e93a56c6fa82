"""Find kernels that did not load, were not launched or crashed, in the CUDA driver's error log.

From version 575, the driver writes each error to the file that $CUDA_LOG_FILE names. For older
drivers, `predict_loading_fault` compares the binaries' architectures with the GPU instead.
"""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cudabox.analysis.binaries.compatibility import outlook
from cudabox.analysis.binaries.device_code import is_binary, read_device_code
from cudabox.engine.interface import Folder, Gpu, Job
from cudabox.model.environment import WORK
from cudabox.model.errors import UsageError
from cudabox.runner.step.files import mapped

_VARIABLE = "CUDA_LOG_FILE"
_FOLDER_IN_SANDBOX = "/cudabox/driver"
_FIRST_DRIVER_WITH_LOG = 575

NOT_LOADED = "a kernel did not load on the GPU"
NOT_LAUNCHED = "a kernel was not launched"
CRASHED = "a kernel crashed on the GPU"

# Each reason for failing a step, with the line that shows it. Healthy programs log errors too, such
# as a missing context or an allocation that they then make smaller, so only these count.
KERNEL_FAULTS = {
    NOT_LOADED: (
        r"\[E\] Returning \d+ \(CUDA_ERROR_(NO_BINARY_FOR_GPU|UNSUPPORTED_PTX_VERSION|INVALID_PTX"
        r"|JIT_COMPILER_NOT_FOUND|JIT_COMPILATION_DISABLED)\).*"
    ),
    CRASHED: (
        r"\[E\] Returning \d+ \(CUDA_ERROR_(ILLEGAL_ADDRESS|MISALIGNED_ADDRESS|INVALID_PC|ASSERT"
        r"|INVALID_ADDRESS_SPACE|ILLEGAL_INSTRUCTION|HARDWARE_STACK_ERROR|TENSOR_MEMORY_LEAK"
        r"|LAUNCH_FAILED|LAUNCH_TIMEOUT)\).*"
    ),
    NOT_LAUNCHED: (
        r"\[E\] Returning \d+ \(\w+\) from cu(Launch(Cooperative)?Kernel|LaunchGrid|GraphLaunch).*"
    ),
    "the GPU met an error that ended its context": r"\[E\] Sticky error detected.*",
}
# An error's line is `[time][thread][CUDA][E] text`.
_ERROR_LINE = re.compile(rb"\[[^]\n]*\](\[\w+\])\[CUDA\]\[E\] (.*)")
_CONTEXT_BYTES = 1 << 14
_MOST_EXPLAINING_LINES = 3


@dataclass(frozen=True)
class KernelFault:
    reason: str
    lines: tuple[str, ...]  # for the step's log


def with_driver_log(job: Job, folder: Path) -> Job:
    """Send the driver's log to this new folder, where the step cannot redirect or clean it away."""
    folder.mkdir()
    variables = {_VARIABLE: f"{_FOLDER_IN_SANDBOX}/log", **job.variables}
    return replace(job, variables=variables).with_folders(Folder(folder, _FOLDER_IN_SANDBOX))


def find_logged_fault(job: Job) -> KernelFault | None:
    """Look for the first fault, after a job from `with_driver_log` has ended."""
    log = _driver_log(job)
    # A script may send the driver's log to its own output.
    return _first_fault(log if log and log.is_file() and log.stat().st_size else job.log)


def has_log(job: Job) -> bool:
    """Tell whether the job's driver writes a log, and to a place that cudabox can read."""
    return _driver_branch(job.gpus[0]) >= _FIRST_DRIVER_WITH_LOG and _driver_log(job) is not None


def predict_loading_fault(job: Job) -> KernelFault | None:
    """Predict from the binaries whether their kernels could load, if the step was not watched."""
    lines = dict.fromkeys(line for gpu in job.gpus for line in _predicted_errors(job, gpu))
    return KernelFault(NOT_LOADED, tuple(lines)) if lines else None


def _driver_log(job: Job) -> Path | None:
    """Return where the log is on this machine, or None if the recipe sent it out of reach."""
    named = job.variables[_VARIABLE]
    if named in ("stdout", "stderr"):
        return job.log
    path = posixpath.normpath(posixpath.join(WORK, job.directory, named))
    for folder in (Folder(job.work, WORK), *job.folders):
        if name := Folder(folder.source, path).below(folder.target):
            file = folder.source.resolve() / name
            return file if file.resolve() == file else None  # never follow a step's symlink
    return None


def _first_fault(log: Path) -> KernelFault | None:
    with mapped(log) as content:
        found = [
            (match.start(), match.end(), reason)
            for reason, pattern in KERNEL_FAULTS.items()
            if (match := re.search(pattern.encode(), content))
        ]
        if not found:
            return None
        # Prefer a "Returning" line, which names the error, to the "Sticky error" line before it.
        returned = [each for each in found if b"Returning" in content[each[0] : each[1]]]
        start, end, reason = min(returned or found, key=lambda each: each[0])
        texts = _explanation(content[max(0, start - _CONTEXT_BYTES) : end])
        texts = texts or [content[start:end].removeprefix(b"[E] ")]
    words = (text.decode(errors="replace").rstrip() for text in texts)
    return KernelFault(reason, tuple(f"cudabox: the driver reports: {each}" for each in words))


def _explanation(up_to_fault: bytes) -> list[bytes]:
    """Return the last error's text, after the lines that its thread logged during the same call."""
    lines = _ERROR_LINE.findall(up_to_fault)
    texts = [text for thread, text in lines if thread == lines[-1][0]]
    returns = [place for place, text in enumerate(texts[:-1]) if text.startswith(b"Returning ")]
    start_of_call = returns[-1] + 1 if returns else 0
    return texts[start_of_call:][-_MOST_EXPLAINING_LINES - 1 :]


def _driver_branch(gpu: Gpu) -> int:
    return int(re.sub(r"\D.*", "", gpu.loaded_driver or gpu.driver) or 0)


def _predicted_errors(job: Job, gpu: Gpu) -> Iterator[str]:
    """Yield a line for each binary that cannot load: of those the step names, or else of /work."""
    number = re.sub(r"\D", "", gpu.arch)
    words = " ".join([job.script, *job.variables.values()])
    if not number:
        return
    outlooks = {}
    for path in sorted(job.work.rglob("*")):
        with suppress(OSError, UsageError):
            if path.is_symlink() or not path.is_file() or path.suffix in (".o", ".a"):
                continue
            if is_binary(path) and (code := read_device_code(path)).forms:
                outlooks[path] = outlook(code, int(number), _driver_branch(gpu))
    named = [path for path in outlooks if _is_named(path, words)]
    failing = [path for path in named or outlooks if outlooks[path].error]
    if not named and len(failing) < len(outlooks):  # the step may have run one that loads
        return
    for path in failing:
        why = f"{outlooks[path].reason} ({outlooks[path].error})"
        yield f"cudabox: {path.relative_to(job.work)} cannot load here: {why}"


def _is_named(path: Path, words: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(path.name)}(?![\w./-])", words) is not None
