"""Decide whether a finished step passed, and whether its result may be cached."""

import re
import signal
from collections.abc import Sequence
from pathlib import Path

from cudabox.engine.interface import Exit
from cudabox.engine.surroundings import Surroundings
from cudabox.model.errors import CudaboxError
from cudabox.model.limits import Limit, Limits, size_in_words
from cudabox.model.recipe import Step
from cudabox.model.record import StepRecord
from cudabox.runner.step.files import mapped
from cudabox.runner.step.log_search import has_match, search_log
from cudabox.runner.step.output import Listener, can_be_followed

NO_CUDA_COMPILED = "it compiled no CUDA code"

# Signs of trouble on this machine, which a build tool turns into an ordinary exit code.
_NO_SPACE = rb"No space left on device|Disk quota exceeded"
_KILLED = rb"\bKilled\b|signal:? 9\b|SIGKILL|(Error|code|status) 137\b"
_TRANSIENT = _NO_SPACE + (
    rb"|\bKilled\b|\bTerminated\b|died due to signal|terminated (with|by) signal"
    rb"|[Oo]ut of memory|memory exhausted|Cannot allocate memory|bad_alloc|MemoryError"
    rb"|Resource temporarily unavailable|Segmentation fault|Bus error|\] Error 1(29|[3-5][0-9])\b"
)


class CompileInDoubtError(CudaboxError):
    """It cannot be told whether the step compiled CUDA code, or only tested that nvcc works."""


def _log_matches(log: Path, pattern: bytes) -> bool:
    with mapped(log) as content:
        return re.search(pattern, content) is not None


def output_matches(step: StepRecord, pattern: str) -> bool:
    """Tell whether a step's output matches, preferring the search of the unmasked output."""
    if step.matched is not None:
        return pattern in step.matched
    return search_log(Path(step.log or ""), pattern)


def _signal_name(code: int) -> str | None:
    """Return the signal behind an exit code. A shell reports death by signal N as 128 + N."""
    return next((each.name for each in signal.Signals if each + 128 == code), None)


class StepJudge:
    """Judges one run of a step. Its job must have `listener.hear` as its listener."""

    def __init__(self, step: Step, limits: Limits, failure_patterns: Sequence[str] = ()) -> None:
        self._step = step
        self._limits = limits
        self._failure_patterns = failure_patterns
        output_limit = limits.log if failure_patterns or step.check.matches or step.metrics else 0
        self.listener = Listener(step.check, step.metrics, output_limit)

    def matched(self, added: str) -> tuple[str, ...] | None:
        """Return the known-failure patterns that match the unmasked output followed by `added`.

        Return None if there are no patterns, or the output was too long to keep.
        """
        if not self._failure_patterns or (output := self.listener.whole_output) is None:
            return None
        return tuple(each for each in self._failure_patterns if has_match(each, output + added))

    def verdict(
        self, ended: Exit, log: Path, compiled_cuda: bool | None = None
    ) -> tuple[str | None, Limit | None]:
        """Return why the step failed (None if it passed), and the limit that is to blame."""
        memory, processes = self._limits.memory, self._limits.processes
        if ended.out_of_memory:
            cap = f" (memory-limit is {size_in_words(memory)})" if memory else ""
            return f"ran out of memory{cap}", "memory-limit"
        if ended.out_of_processes:
            return f"started too many processes (process-limit is {processes})", "process-limit"
        if ended.timed_out:
            return f"timed out after {self._step.timeout:g} s", None
        if ended.code == 0:
            reason, limit = self._failed_check()
            return reason or self._failed_compile_check(compiled_cuda), limit
        name = _signal_name(ended.code)
        if ended.machine_ran_short and (name == "SIGKILL" or _log_matches(log, _KILLED)):
            return "ran out of memory (the machine had no more)", "memory-limit"
        return f"exit code {ended.code}" + (f" ({name})" if name else ""), None

    def _failed_compile_check(self, compiled_cuda: bool | None) -> str | None:
        if not self._step.check.compiles_cuda or compiled_cuda:
            return None
        if compiled_cuda is None:
            raise CompileInDoubtError(
                f"cannot tell whether `{self._step.name}` compiled CUDA code",
                hint="let it compile with nvcc or clang, and leave an object or program in /work",
                where=self._step.where,
            )
        return NO_CUDA_COMPILED

    def _failed_check(self) -> tuple[str | None, Limit | None]:
        check, is_truncated = self._step.check, self.listener.whole_output is None
        for text in check.contains:
            if not self.listener.contains(text):
                return f"the output does not contain `{text}`", None
        for text in check.lacks:
            if self.listener.contains(text):
                return f"the output contains `{text}`", None
        size = size_in_words(self._limits.log or 0)
        too_long = f"output too long to search whole (log-limit is {size})"
        for metric in self._step.metrics:
            if is_truncated and not can_be_followed(metric.pattern):
                return f"`{metric.name}` cannot be read across lines in {too_long}", "log-limit"
        for pattern in check.matches:
            if self.listener.saw_match(pattern):
                continue
            if is_truncated:
                return f"no match for `{pattern}` was seen in {too_long}", "log-limit"
            return f"the output does not match `{pattern}`", None
        return None, None


def is_lasting(reason: str | None, ended: Exit, log: Path) -> bool:
    """Tell whether the result may be cached: it would recur, and its log is complete."""
    if ended.left_out or ended.timed_out or ended.out_of_memory or ended.out_of_processes:
        return False
    if ended.was_suspended:  # the timeout was not enforced meanwhile
        return False
    if not reason:
        return True
    is_in_doubt = ended.machine_ran_short or _signal_name(ended.code)
    return not (is_in_doubt or _log_matches(log, _TRANSIENT))


def refuse_full_disk(
    log: Path, ended: Exit, surroundings: Surroundings, *, has_failed: bool
) -> None:
    """Raise if a step ran out of disk space, so that the project is not blamed."""
    if surroundings.was_tight and _log_matches(log, _NO_SPACE):
        raise surroundings.error()
    # This machine's free space shows neither a quota nor the disk of a daemon elsewhere.
    is_remote = ended.folders_were_copied
    if has_failed and _log_matches(log, _NO_SPACE if is_remote else rb"Disk quota exceeded"):
        whose = "the Docker daemon's disk" if is_remote else "the cache's disk"
        hint = "free some space there, or move CUDABOX_CACHE"
        raise CudaboxError(f"the step ran out of room or quota on {whose}", hint=hint)
