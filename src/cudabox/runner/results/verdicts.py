"""Decide whether a cell did as its recipe expects, and which code the run exits with."""

from collections.abc import Sequence

from cudabox.model.errors import ExitCode
from cudabox.model.recipe import Cell, KnownFailure, Recipe
from cudabox.model.record import CellRecord, CellStatus, StepRecord
from cudabox.recipe.selectors import applies
from cudabox.runner.step.checks import output_matches


def known_failures(recipe: Recipe, cell: Cell, steps: Sequence[str]) -> list[KnownFailure]:
    """Return the cell's `known-failures` entries, only those for the earliest step that has any."""
    names = [*steps, None]  # an entry that names no step comes after all that do
    applying = (entry for entry in recipe.known_failures if applies(entry.when, cell))
    entries = [entry for entry in applying if entry.step in names]
    earliest = min((entry.step for entry in entries), key=names.index, default=None)
    return [entry for entry in entries if entry.step == earliest]


def judge(
    recipe: Recipe, cell: Cell, status: CellStatus, steps: Sequence[StepRecord]
) -> tuple[bool | None, KnownFailure | None]:
    """Return whether a cell did as expected (None if undecided), and its known failure."""
    entries = known_failures(recipe, cell, [s.name for s in steps if s.status != "skipped"])
    failed = next((step for step in steps if step.status == "failed"), None)
    if not entries:
        return {"passed": True, "failed": False}.get(status), None
    earliest = entries[0].step
    if failed is None:
        passed_that_step = any(step.name == earliest and step.status == "passed" for step in steps)
        if passed_that_step or status == "passed":
            return False, entries[0]  # the known failure did not occur
        return None, entries[0]
    if earliest in (None, failed.name) and not (failed.timed_out or failed.limit):
        for entry in entries:
            if entry.matches is None or output_matches(failed, entry.matches):
                return True, entry
    return False, entries[0]


def conclude(
    cells: Sequence[CellRecord], interrupted: bool, require_gpu: bool
) -> tuple[ExitCode, str | None]:
    """Return the run's exit code, and for an incomplete answer its reason."""
    if interrupted:
        return ExitCode.INTERRUPTED, "interrupted"
    unanswered = {"error": "could not be tried"}
    if require_gpu:
        unanswered["built"] = "lacked the GPU that is required"
    for status, what in unanswered.items():
        if reasons := [cell.reason for cell in cells if cell.status == status]:
            return ExitCode.INCOMPLETE, f"{len(reasons)} of {len(cells)} cells {what}: {reasons[0]}"
    if any(cell.expected is False for cell in cells):
        return ExitCode.UNEXPECTED, None
    if any(cell.status == "not-run" for cell in cells):
        return ExitCode.INCOMPLETE, "the run stopped early"
    return ExitCode.AS_EXPECTED, None
