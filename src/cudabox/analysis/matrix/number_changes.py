"""For `report --compare`: compares the metrics of two runs, and says which it could not compare.

A "doubt" is a gap in the comparison that could hide a regression. A "remark" is a harmless one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cudabox.analysis.matrix.numbers import Pairing, Shift, is_past, named, pair_up
from cudabox.model.errors import CudaboxError
from cudabox.model.recipe import TOOLCHAIN_AXES
from cudabox.model.record import CellRecord


@dataclass(frozen=True)
class NumberChange:
    cell: str
    earlier_cell: str  # differs from `cell` if, for example, the runs use different toolkits
    shift: Shift
    is_past_threshold: bool


@dataclass(frozen=True)
class Uncompared:
    cell: str
    reason: str
    leaves_threshold_open: bool  # whether a regression past the threshold could hide here


def compare_numbers(
    cells: Sequence[tuple[CellRecord, Sequence[CellRecord]]], threshold: float | None
) -> tuple[list[NumberChange], list[Uncompared]]:
    """Compare each later cell with its predecessors: itself, or the cells that it replaces."""
    changes, uncompared, has_common = [], [], False
    for new, predecessors in cells:
        pairings = [(old, pair_up(old.metrics, new.metrics)) for old in predecessors]
        has_common |= any(pairing.pairs or pairing.guesses for _, pairing in pairings)
        doubts, remarks = [], list(_remarks(new, pairings, threshold))
        for old, pairing in pairings:
            for shift in (each for each in pairing.pairs if each.before.value != each.after.value):
                is_regression = False
                if threshold is not None and is_past(shift, threshold):
                    if doubt := _doubt(shift, new, pairings, threshold):
                        doubts.append(doubt)
                    is_regression = not doubt
                changes.append(NumberChange(new.id, old.id, shift, is_regression))
            differing = {axis for axis, _ in old.axes.items() - new.axes.items()}
            if pairing.pairs and len(differing) > 1 and not differing <= set(TOOLCHAIN_AXES):
                doubts.append(f"the nearest earlier cell, {old.id}, may do other work")
            doubts += _unmeasured(old, new, pairing)
            doubts += pairing.doubts(threshold or 0)
        if threshold is not None and new.status in ("error", "not-run"):
            doubts.append("the later run did not try the cell")
        for reason in dict.fromkeys([*doubts, *remarks]):
            leaves_threshold_open = threshold is not None and reason in doubts
            uncompared.append(Uncompared(new.id, reason, leaves_threshold_open))
    if threshold is not None and not has_common:
        hint = "give a step `kernels` or `metrics`, and run both again"
        if uncompared and any(new.metrics for new, _ in cells):
            hint = uncompared[0].reason
        raise CudaboxError("these runs have no numbers in common", hint=hint, where="--threshold")
    changes.sort(key=lambda each: (not each.is_past_threshold, each.shift.urgency))
    return changes, uncompared


def _doubt(
    shift: Shift, new: CellRecord, pairings: Sequence[tuple[CellRecord, Pairing]], threshold: float
) -> str | None:
    """Say why a change past the threshold may not be a real regression, if there is a reason."""
    if shift.is_within_noise:
        return f"too noisy to tell: {shift.in_words()}, but the samples overlap"
    for old, pairing in pairings:
        if len(old.axes.items() - new.axes.items()) > 1:
            return f"{shift.in_words()}, but against a cell that differs in several axes"
        same = [pair for pair in pairing.pairs if pair.after == shift.after]
        if len(pairings) > 1 and same and not any(is_past(pair, threshold) for pair in same):
            return f"the cell may replace several, and against only some {shift.in_words()}"
    return None


def _unmeasured(old: CellRecord, new: CellRecord, pairing: Pairing) -> Iterator[str]:
    """Name the numbers that one run lacks because it did not get to their step."""
    for run, cell, lacking in (("later", new, pairing.gone), ("earlier", old, pairing.new)):
        # If the earlier cell failed, the later one cannot have regressed from it.
        if cell.status == "passed" or (cell is not new and cell.status == "failed"):
            continue
        passed = {step.name for step in cell.steps if step.status == "passed"}
        if missed := [each for each in lacking if each.step not in passed]:
            yield f"the {run} run did not get to measure {named(missed)}"


def _remarks(
    new: CellRecord, pairings: Sequence[tuple[CellRecord, Pairing]], threshold: float | None
) -> Iterator[str]:
    """Name the numbers that have nothing to be compared with, such as those of a new kernel."""
    if new.metrics and not pairings:
        yield "the cell is new, and replaces none of the earlier run"
    for _, pairing in pairings:
        if pairing.new:
            yield f"only the later run has {named(pairing.new)}"
        if pairing.gone:
            yield f"only the earlier run has {named(pairing.gone)}"
    waiting = [f"`{step.name}`" for step in new.steps if step.status == "not-run"]
    if threshold is not None and waiting:
        yield f"{', '.join(waiting)} did not run, and so measured nothing"
