"""What `cudabox fix` found, for its reports and JSON, and the functions that fill it in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cudabox.analysis.diagnosis.traits import Trait, has_trait
from cudabox.analysis.matrix.findings import has_left_cuda_out
from cudabox.mend.changes import TriedChange
from cudabox.mend.edits import PATCH, Setting
from cudabox.mend.ignored_errors import errors_of
from cudabox.mend.patching.sites import ByHand
from cudabox.model.errors import ExitCode
from cudabox.model.record import CellRecord

_EXTERNAL_CAUSES = ("driver", "environment", "host-compiler", "unknown")
_PLAIN_QUOTES = str.maketrans("`\u2018\u2019", "'''")
_SIDE_EFFECTS = {
    r"-Wno-error|-diag-suppress|-Wno-deprecated": "the warning is switched off, and not mended",
    r"CDP1": "this keeps a feature that GPUs from sm_90 on do not have",
    r"-march=": "the program no longer runs on older CPUs",
}


@dataclass(frozen=True)
class Try:
    settings: tuple[Setting, ...]  # what this try changed in the recipe or the source
    cell: CellRecord
    passes: bool
    fails_as_before: bool
    errors_left: tuple[int, int] | None = None  # remaining and original, if it removed only some
    shortfall: str | None = None  # why it is no fix, though the steps exit with 0


@dataclass(frozen=True)
class Fix:
    settings: tuple[Setting, ...]
    recipe: str  # the text of the recipe that passed
    cell: CellRecord
    caveats: tuple[str, ...]
    keeps_toolchain: bool = True  # if not, it is a workaround
    patch: bytes | None = None  # set if this patch alone is the fix
    partial_patch: bytes | None = None  # set if the fix is a patch plus other settings
    built: tuple[int, int] = (0, 0)  # the project's CUDA sources: compiled, and in all
    not_built: tuple[ByHand, ...] = ()  # unbuilt code that looks like what the patch edits
    change: TriedChange | None = None  # the try that passed


@dataclass(frozen=True)
class ErrorLeft:
    """An error that remains with a partial patch. A linker's error has no file or line."""

    file: str | None
    line: int | None
    name: str  # the name that the error is about, or ""
    how: str  # the tool's message


@dataclass(frozen=True)
class PartialPatch:
    """Edits that were seen to take errors away, though no clean build has passed with them."""

    file: Path
    errors_left: tuple[ErrorLeft, ...]
    awaits_proof: bool = False  # a try passed with it, and the time ran out in the clean build
    change: TriedChange | None = None  # the try that had just these edits, if one had


@dataclass(frozen=True)
class FixResult:
    cell: CellRecord  # the cell's run without any change
    folder: Path
    exit_code: ExitCode
    problem: str | None
    unfixed: str = ""  # the original recipe, formatted like those of the fixes for a diff
    fixes: tuple[Fix, ...] = ()  # the best first
    tried: tuple[Try, ...] = ()
    cut_off: tuple[tuple[Setting, ...], ...] = ()  # the tries that `--time` stopped
    is_out_of_budget: bool = False
    furthest: Try | None = None  # the failed try that got furthest past the first failure
    written: Path | None = None  # the recipe that --write saved
    command: str | None = None  # runs the written recipe
    notes: tuple[str, ...] = ()
    patch_file: Path | None = None  # of the best fix
    by_hand: tuple[ByHand, ...] = ()  # the places that the user must port
    partial: PartialPatch | None = None
    matrix: tuple[tuple[CellRecord, CellRecord], ...] = ()  # each cell before and after the patch

    @property
    def needs_source_change(self) -> bool:
        """Whether the search ended with no fix, and the diagnosis points at the project's code."""
        diagnosis = (self.furthest.cell if self.furthest else self.cell).diagnosis
        # A program that has only just been made to load may crash for want of a driver.
        if self.furthest and has_trait(diagnosis, Trait.BARE_CRASH):
            return False
        is_exhausted = self.exit_code == ExitCode.UNEXPECTED and not (self.notes or self.problem)
        return is_exhausted and diagnosis is not None and diagnosis.kind not in _EXTERNAL_CAUSES


def try_of(change: TriedChange, start: TriedChange) -> Try:
    fails_as_before = change.trial.fails_like(start.trial) and not start.faults - change.faults
    has_fewer = 0 < len(change.faults) < len(start.faults) and change.faults & start.faults
    counts = None
    if has_fewer and change.has_kept_going:  # a build that stops at an error hides the others
        counts = len(change.faults), len(start.faults)
    cell = change.trial.record
    return Try(change.settings, cell, change.meets_goal, fails_as_before, counts, change.shortfall)


def errors_left(change: TriedChange) -> tuple[ErrorLeft, ...]:
    """Return the errors of a try: first those in the project's files, and then the others."""
    sites, step = change.sites, change.trial.failed_step
    errors = [ErrorLeft(e.source.path, e.line, e.error.name, e.error.message) for e in sites]
    if step and step.log:
        for error in errors_of(step):
            if not any(e.error.message in error.line.translate(_PLAIN_QUOTES) for e in sites):
                errors.append(ErrorLeft(None, None, "", error.line))
    diagnosis = change.trial.record.diagnosis
    evidence = "".join(diagnosis.evidence[:1]) if diagnosis else ""
    why = change.shortfall or evidence or change.trial.record.reason
    if (step or change.hides_an_error) and not errors:  # it was no compile or link error
        errors.append(ErrorLeft(None, None, "", why or ""))
    return tuple(dict.fromkeys(errors))


def caveats(tried: Try, failing: CellRecord) -> Iterator[str]:
    settings, fixed = tried.settings, tried.cell
    if fixed.status == "built":
        steps = ", ".join(f"`{step.name}`" for step in fixed.steps if step.status == "not-run")
        yield f"{steps} could not be tried, because {fixed.reason}"
    if has_left_cuda_out(fixed):
        yield "no CUDA code was compiled"
    diagnosis = failing.diagnosis
    # A port rewrites source code. Other patches, and steps' variables, change the build's options.
    changes_options = any(
        e.steps or (e.name == PATCH and not e.whole.startswith("port")) for e in settings
    )
    if diagnosis and diagnosis.kind == "architecture" and changes_options:
        yield "the program is now built for other GPUs: check them with `cudabox inspect`"
    if any(each.name == "cuda" for each in settings) and diagnosis and diagnosis.kind == "project":
        yield "the code builds only with some toolkits, which is worth mending in the source"
    for pattern, effect in _SIDE_EFFECTS.items():
        if any(re.search(pattern, each.written) for each in settings):
            yield effect
    if failing.flaky:
        yield f"the failure comes and goes, and this passed only {len(fixed.attempts)} times"
