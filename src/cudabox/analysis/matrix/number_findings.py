"""Finds where a metric, such as a kernel's registers, changes along one axis of a run's matrix."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from cudabox.analysis.matrix.conditions import in_words, shortest_condition, title_of
from cudabox.analysis.matrix.numbers import Shift, shifts
from cudabox.model.record import CellRecord, Finding
from cudabox.model.versions import parse_version, version_order

_MOST_FINDINGS = 12
# The size of code differs a little between any two toolkits, and a timing between any two runs.
_LEAST_CHANGE_OF_CODE = 0.1
_LEAST_CHANGE_OF_ONE_SAMPLE = 0.05
_LEAST_CHANGE_OF_A_MEDIAN = 0.02


@dataclass
class _Change:
    """One change of a metric between two values of an axis, with all the cells that show it."""

    axis: str
    shift: Shift
    earlier_value: str
    cells: list[CellRecord] = field(default_factory=list)  # those on the later side


def rows_along(axis: str, cells: Sequence[CellRecord]) -> list[list[CellRecord]]:
    """Group the cells that differ in this axis alone, with versions in their order."""
    rows: dict[Hashable, list[CellRecord]] = {}
    for cell in (each for each in cells if axis in each.axes):
        rest = frozenset(pair for pair in cell.axes.items() if pair[0] != axis)
        rows.setdefault(rest, []).append(cell)
    for row in rows.values():
        if all(parse_version(cell.axes[axis]) for cell in row):
            row.sort(key=lambda cell: version_order(cell.axes[axis]))
    return list(rows.values())


def number_findings(cells: Sequence[CellRecord]) -> list[Finding]:
    measured = [cell for cell in cells if cell.metrics]
    changes = sorted(_changes(measured), key=lambda each: each.shift.urgency)
    findings = [_finding(each, measured) for each in changes[:_MOST_FINDINGS]]
    if more := len(changes) - len(findings):
        findings.append(Finding("metric", f"{more} lesser changes of numbers are in the record"))
    return findings


def _changes(cells: Sequence[CellRecord]) -> Iterator[_Change]:
    for axis in dict.fromkeys(axis for cell in cells for axis in cell.axes):
        alike: dict[Hashable, _Change] = {}
        for row in rows_along(axis, cells):
            for before, after in itertools.pairwise(row):
                for shift in filter(is_significant, shifts(before, after)):
                    values = (shift.before.value, shift.after.value)
                    neighbours = (before.axes[axis], after.axes[axis])
                    key = (shift.after.key, shift.where, values, neighbours)
                    change = alike.setdefault(key, _Change(axis, shift, before.axes[axis]))
                    change.cells.append(after)
        yield from alike.values()


def is_significant(shift: Shift) -> bool:
    """Tell whether a change is larger than what differs between any two builds or runs."""
    size, metric = abs(shift.worsening), shift.after
    if metric.kernel is not None:
        return metric.name != "code-bytes" or size >= _LEAST_CHANGE_OF_CODE
    if metric.spread is None or shift.before.spread is None:
        return size >= _LEAST_CHANGE_OF_ONE_SAMPLE
    is_exact = metric.spread == shift.before.spread == 0
    return is_exact or (size >= _LEAST_CHANGE_OF_A_MEDIAN and not shift.is_within_noise)


def _finding(change: _Change, measured: Sequence[CellRecord]) -> Finding:
    axis, first, ids = change.axis, change.cells[0], {cell.id for cell in change.cells}
    value = first.axes[axis]
    # The finding names other axes only if some cells with this value do not show the change.
    peers = [c.axes for c in measured if c.axes.get(axis) == value and c.id not in ids]
    others = list(dict.fromkeys(a for cell in measured for a in cell.axes if a != axis))
    where = shortest_condition([c.axes for c in change.cells], peers, others) if peers else ({},)
    has_several_archs = len({each.arch for each in first.metrics if each.arch}) > 1
    text = f"{change.shift.in_words(with_arch=has_several_archs)} with {title_of(axis)} {value}"
    text += f", against {change.earlier_value}"
    text += f", for {in_words(where)}" if peers else ""
    if len(change.shift.after.samples) == 1:
        text += " (measured once each; --repeat shows the noise)"
    when = tuple({axis: (value,), **term} for term in where)
    return Finding("metric", text, when, tuple(cell.id for cell in change.cells), axes=(axis,))
