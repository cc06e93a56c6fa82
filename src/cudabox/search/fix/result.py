"""What a search for a fix found."""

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

_NOT_THE_SOURCES = ("driver", "environment", "host-compiler", "unknown")
_PLAIN_QUOTES = str.maketrans("`\u2018\u2019", "'''")
_SIDE_EFFECTS = {
    r"-Wno-error|-diag-suppress|-Wno-deprecated": "the warning is switched off, and not mended",
    r"CDP1": "this keeps a feature that GPUs from sm_90 on do not have",
    r"-march=": "the program no longer runs on older CPUs",
}


@dataclass(frozen=True)
class Try:
    settings: tuple[Setting, ...]
    cell: CellRecord
    passes: bool
    fails_as_before: bool
    errors_left: tuple[int, int] | None = None  # of how many, if it only took some away
    shortfall: str | None = None  # why it is no fix, though the steps exit with 0


@dataclass(frozen=True)
class Fix:
    settings: tuple[Setting, ...]
    recipe: str  # the text that was seen to pass
    cell: CellRecord
    caveats: tuple[str, ...]
    keeps_toolchain: bool = True  # if not, it is a workaround
    patch: bytes | None = None  # with which the unchanged recipe passes
    partial_patch: bytes | None = None  # that it needs together with its other settings
    built: tuple[int, int] = (0, 0)  # how many of the project's CUDA sources, of how many
    not_built: tuple[ByHand, ...] = ()  # places like those that its patch edits
    change: TriedChange | None = None  # the try that passed


@dataclass(frozen=True)
class ErrorLeft:
    """An error with a partial patch. A linker's, say, has no place in the project's files."""

    file: str | None
    line: int | None
    name: str  # what it is about, if that is known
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
    cell: CellRecord  # as it is
    folder: Path
    exit_code: ExitCode
    problem: str | None
    unfixed: str = ""  # its recipe, written as those of the fixes are
    fixes: tuple[Fix, ...] = ()  # the best first
    tried: tuple[Try, ...] = ()
    cut_off: tuple[tuple[Setting, ...], ...] = ()  # the tries that `--time` stopped
    is_out_of_budget: bool = False
    furthest: Try | None = None  # the failed try that got furthest past the first failure
    written: Path | None = None
    command: str | None = None  # runs the written recipe
    notes: tuple[str, ...] = ()
    patch_file: Path | None = None  # of the best fix
    by_hand: tuple[ByHand, ...] = ()
    partial: PartialPatch | None = None
    matrix: tuple[tuple[CellRecord, CellRecord], ...] = ()  # each cell before and after the patch

    @property
    def needs_source_change(self) -> bool:
        """Nothing helped, and the cause is in the code or in what it asks of every toolkit."""
        said = (self.furthest.cell if self.furthest else self.cell).diagnosis
        # A program that has only just been made to load may crash for want of a driver.
        if self.furthest and has_trait(said, Trait.BARE_CRASH):
            return False
        is_settled = self.exit_code == ExitCode.UNEXPECTED and not (self.notes or self.problem)
        return is_settled and said is not None and said.kind not in _NOT_THE_SOURCES


def try_of(change: TriedChange, start: TriedChange) -> Try:
    fails_as_before = change.trial.fails_like(start.trial) and not start.faults - change.faults
    has_fewer = 0 < len(change.faults) < len(start.faults) and change.faults & start.faults
    left = (len(change.faults), len(start.faults)) if has_fewer and change.has_kept_going else None
    record = change.trial.record
    return Try(change.settings, record, change.meets_goal, fails_as_before, left, change.shortfall)


def errors_left(change: TriedChange) -> tuple[ErrorLeft, ...]:
    """Return the errors of a try: first those in the project's files, and then the others."""
    sites, step = change.sites, change.trial.failed_step
    left = [ErrorLeft(e.source.path, e.line, e.error.name, e.error.message) for e in sites]
    for error in errors_of(step) if step and step.log else ():
        has_place = any(e.error.message in error.line.translate(_PLAIN_QUOTES) for e in sites)
        if not has_place:
            left.append(ErrorLeft(None, None, "", error.line))
    said = change.trial.record.diagnosis
    why = change.shortfall or (said and "".join(said.evidence[:1])) or change.trial.record.reason
    if (step or change.hides_an_error) and not left:  # the log has no compiler's or linker's error
        left.append(ErrorLeft(None, None, "", why or ""))
    return tuple(dict.fromkeys(left))


def caveats(tried: Try, failing: CellRecord) -> Iterator[str]:
    settings, fixed = tried.settings, tried.cell
    if fixed.status == "built":
        steps = ", ".join(f"`{step.name}`" for step in fixed.steps if step.status == "not-run")
        yield f"{steps} could not be tried, because {fixed.reason}"
    if has_left_cuda_out(fixed):
        yield "no CUDA code was compiled"
    said = failing.diagnosis
    if (
        said
        and said.kind == "architecture"
        and any(e.steps or (e.name == PATCH and not e.whole.startswith("port")) for e in settings)
    ):
        yield "the program is now built for other GPUs: check them with `cudabox inspect`"
    if any(each.name == "cuda" for each in settings) and said and said.kind == "project":
        yield "the code builds only with some toolkits, which is worth mending in the source"
    for pattern, effect in _SIDE_EFFECTS.items():
        if any(re.search(pattern, each.written) for each in settings):
            yield effect
    if failing.flaky:
        yield f"the failure comes and goes, and this passed only {len(fixed.attempts)} times"
