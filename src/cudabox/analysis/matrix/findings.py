"""Sums up a run's matrix in findings, such as "CUDA 13.0 fails to link, whatever the gcc".

Cells are grouped by outcome, and each group is described by a condition on the axes.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from cudabox.analysis.matrix.conditions import (
    Term,
    in_words,
    joined_with,
    listed_condition,
    shortest_condition,
    title_of,
)
from cudabox.analysis.matrix.number_findings import number_findings
from cudabox.model.record import CellRecord, Finding
from cudabox.model.wording import listed

_MOST_CELLS_NAMED = 4
# Finding a condition takes a pass over all cells, so the cells of rarer outcomes are only listed.
_MOST_CONDITIONS = 50
_ORDER = ("failed", "flaky", "passed", "built")


def outcome_of(cell: CellRecord) -> tuple[Hashable, ...] | None:
    """Return a key that cells share if they end alike and for one cause, or None if untried."""
    if cell.status in ("error", "not-run"):
        return None
    if cell.flaky:
        return ("flaky",)
    if cell.status != "failed":
        return (cell.status,)
    diagnosis = cell.diagnosis
    if diagnosis is None or not diagnosis.rule:
        return "failed", cell.failed_step, diagnosis.evidence if diagnosis else None, cell.reason
    # One missing library shows as different symbols with different toolkits.
    library = diagnosis.subject if diagnosis.kind == "link-flags" else None
    return "failed", cell.failed_step, diagnosis.rule, library or diagnosis.cause


def find(cells: Sequence[CellRecord], *, is_subset: bool = False) -> tuple[Finding, ...]:
    """Return the findings, each true of every cell with an outcome. The cells' ids must differ.

    `is_subset` says that only a sample of the matrix ran. Its cells differ in several axes at
    once, so no finding then claims that an axis is, or is not, the cause.
    """
    groups: dict[tuple[Hashable, ...], list[CellRecord]] = {}
    for cell in cells:
        if outcome := outcome_of(cell):
            groups.setdefault(outcome, []).append(cell)
    ran = [cell for cell in cells if outcome_of(cell)]
    every_axis = dict.fromkeys(axis for cell in ran for axis in cell.axes)
    axes = [axis for axis in every_axis if len({cell.axes.get(axis) for cell in ran}) > 1]
    untried = _untried_cells(cells, ran)
    largest = sorted(groups, key=lambda outcome: -len(groups[outcome]))[:_MOST_CONDITIONS]

    def condition_of(outcome: tuple[Hashable, ...]) -> tuple[Term, ...]:
        inside = [{axis: cell.axes.get(axis) for axis in axes} for cell in groups[outcome]]
        if outcome not in largest:
            return listed_condition(inside)
        others = (rest for other, rest in groups.items() if other != outcome)
        outside = [cell.axes for rest in (*others, untried) for cell in rest]
        return shortest_condition(inside, outside, axes)

    conditions = {outcome: condition_of(outcome) for outcome in groups}
    used = {axis for condition in conditions.values() for term in condition for axis in term}
    used_or_untried = used | {axis for cell in ran for axis in cell.untried_axes}
    unused = [axis for axis in axes if axis not in used_or_untried]
    without_effect = [axis for axis in unused if _changes_nothing(axis, axes, ran)]
    deciding = [axis for axis in axes if axis in used]
    findings = []
    for outcome, group in groups.items():
        finding = _finding(str(outcome[0]), group, conditions[outcome], deciding)
        if is_subset and len(groups) > 1:
            finding = _reworded_for_subset(finding, group[0])
        findings.append(finding)
    findings.sort(key=lambda finding: (_ORDER.index(finding.outcome), -len(finding.cells)))
    if without_effect and not is_subset:
        verb = "make" if len(without_effect) > 1 else "makes"
        text = f"{joined_with('and', list(map(title_of, without_effect)))} {verb} no difference"
        failures = sum(finding.outcome in ("failed", "flaky") for finding in findings)
        findings.insert(failures, Finding("no-effect", text, axes=tuple(without_effect)))
    return (*findings, *number_findings(cells))


def _untried_cells(cells: Sequence[CellRecord], ran: Sequence[CellRecord]) -> list[CellRecord]:
    """Return the untried cells each of whose axis values ran in some other cell.

    A condition must exclude these, or it would read as if their combinations had been tried.
    """
    axes = {axis for cell in cells for axis in cell.axes}
    tried = {(axis, cell.axes.get(axis)) for cell in ran for axis in axes}
    unknown = (cell for cell in cells if not outcome_of(cell))
    return [cell for cell in unknown if all((axis, cell.axes.get(axis)) in tried for axis in axes)]


def _reworded_for_subset(finding: Finding, cell: CellRecord) -> Finding:
    """Reword a finding so that it speaks only of the cells that ran."""
    outcomes = {"failed": f"failed {_how(cell)}", "flaky": "flaked", "built": "only built"}
    count, outcome = len(finding.cells), outcomes.get(finding.outcome, "passed")
    which = f"the {count} cells" if count > 1 else "the one cell"
    text = f"{which} tried with {in_words(finding.when)} {outcome}; the others were not run"
    return replace(finding, text=text)


def no_cuda_note(cells: Sequence[CellRecord]) -> str | None:
    """Name the cells that passed or built, and whose result says nothing of their CUDA code."""
    good = [cell for cell in cells if cell.status in ("passed", "built")]
    without = [cell for cell in good if has_left_cuda_out(cell)]
    if not without:
        return None
    if len(without) == len(good):
        return "no CUDA code was compiled" + (" in any cell that passed" if len(cells) > 1 else "")
    named = listed([cell.id for cell in without], _MOST_CELLS_NAMED, separator="; ")
    return f"no CUDA code was compiled in {named}"


def has_left_cuda_out(cell: CellRecord) -> bool:
    """Tell whether a cell ended well with no CUDA compiled, as when its first step needs a GPU."""
    if cell.status == "built" and all(step.status != "passed" for step in cell.steps):
        return True
    return cell.status in ("passed", "built") and cell.compiled_cuda is False


def _changes_nothing(axis: str, axes: Sequence[str], ran: Sequence[CellRecord]) -> bool:
    """Tell whether changing only this axis never changed the outcome, with each value compared."""
    alike: dict[Hashable, list[CellRecord]] = {}
    for cell in ran:
        alike.setdefault(tuple(cell.axes.get(a) for a in axes if a != axis), []).append(cell)
    rows = [group for group in alike.values() if len(group) > 1]
    compared = {cell.axes.get(axis) for group in rows for cell in group}
    agree = all(len(set(map(outcome_of, group))) == 1 for group in alike.values())
    return agree and compared == {cell.axes.get(axis) for cell in ran}


def _finding(
    outcome: str, group: Sequence[CellRecord], condition: tuple[Term, ...], deciding: Sequence[str]
) -> Finding:
    cell, where = group[0], in_words(condition)
    if outcome == "failed":
        irrelevant = [
            title_of(axis)
            for axis in deciding
            if all(axis not in term for term in condition)
            and len({each.axes.get(axis) for each in group}) > 1
        ]
        whatever = f", whatever the {joined_with('and', irrelevant)}" if irrelevant else ""
        text = f"{where} fails {_how(cell)}{whatever}"
    elif outcome == "flaky":
        text = f"{where} is flaky"
    else:
        verb = "works" if outcome == "passed" else "builds, with GPU steps not run"
        text = f"{verb}: {where}"
        if untried := list(dict.fromkeys(axis for each in group for axis in each.untried_axes)):
            text += f", though some values of {joined_with('and', untried)} reached no step"
    is_failure = outcome == "failed"
    return Finding(
        outcome,
        text,
        condition,
        tuple(each.id for each in group),
        cell.failed_step if is_failure else None,
        cell.diagnosis if is_failure else None,
    )


def _how(cell: CellRecord) -> str:
    """Return the words that follow "fails", such as "to link in step `build`"."""
    phase = cell.diagnosis.phase if cell.diagnosis else None
    in_step = f"in step `{cell.failed_step}`"
    if phase in (None, "run"):
        return in_step
    return f"to {phase}" if phase == cell.failed_step else f"to {phase} {in_step}"
