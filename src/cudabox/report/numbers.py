"""Tabulates metrics, of kernels or printed by steps, for the terminal, Markdown and HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cudabox.analysis.matrix.numbers import Shift, by_label, number, short_name
from cudabox.model.record import KERNEL_METRICS, CellRecord, Metric
from cudabox.report.terminal import Terminal
from cudabox.report.text import counted, the_rest

_MOST_KERNELS = 12
_MOST_CELLS = 60


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    left_out: str = ""  # words on the rows that were cut, such as "and 3 more"


def print_numbers(terminal: Terminal, table: Table, where_the_rest_is: str = "") -> None:
    terminal.say()
    terminal.table(table.headings, table.rows)
    if table.left_out:
        terminal.say(table.left_out, where_the_rest_is)


def shift_fields(shift: Shift) -> dict[str, object]:
    """Return a changed number for a JSON document."""
    name, kernel, arch = shift.after.key
    values = {"before": shift.before.value, "after": shift.after.value}
    return {"name": name, "kernel": kernel, "arch": arch, "step": shift.after.step, **values}


def with_spread(metric: Metric) -> str:
    if not metric.spread:
        return number(metric.value)
    least, most = min(metric.samples), max(metric.samples)
    return f"{number(metric.value)} ({number(least)} to {number(most)})"


def kernel_table(metrics: Sequence[Metric], most: int = _MOST_KERNELS) -> Table:
    kernels: dict[tuple[str, str], dict[str, float]] = {}
    for (label, kernel, arch), each in by_label(metrics).items():
        if kernel and arch:
            step_suffix = label.removeprefix(each.name)
            kernels.setdefault((kernel + step_suffix, arch), {})[each.name] = each.value
    return table_of_kernels(kernels, most)


def table_of_kernels(kernels: Mapping[tuple[str, str], Mapping[str, float]], most: int) -> Table:
    """Tabulate the kernels with the most stack and registers, since these limit occupancy."""

    def weight(key: tuple[str, str]) -> tuple[float, float]:
        return kernels[key].get("stack", 0), kernels[key].get("registers", 0)

    heaviest = sorted(kernels, key=weight, reverse=True)
    rows = [
        [short_name(name), arch, *(number(kernels[name, arch].get(n, 0)) for n in KERNEL_METRICS)]
        for name, arch in sorted(heaviest[:most])
    ]
    left_out = the_rest(kernels, most, "and {} lighter ones")
    return Table(("kernel", "arch", *KERNEL_METRICS), rows, left_out)


def tables_of(cells: Sequence[CellRecord]) -> list[Table]:
    """Return a table of each cell's printed numbers, and one of kernels if one cell was measured.

    With several measured cells, the run's findings tell how their kernels differ.
    """
    measured = [cell for cell in cells if cell.metrics]
    printed = {
        cell.id: {name: m for (name, kernel, _), m in by_label(cell.metrics).items() if not kernel}
        for cell in measured
    }
    names = list(dict.fromkeys(name for each in printed.values() for name in each))
    rows = [
        [cell, *(with_spread(each[name]) if name in each else "-" for name in names)]
        for cell, each in printed.items()
        if each
    ]
    tables = [kernel_table(measured[0].metrics)] if len(measured) == 1 else []
    tables.append(Table(["cell", *names], rows[:_MOST_CELLS], the_rest(rows, _MOST_CELLS)))
    return [each for each in tables if each.rows]


def kernels_in_words(cells: Sequence[CellRecord]) -> str | None:
    """Say how many kernels were compared, so that a run with no findings shows that it looked."""
    names = [{each.kernel for each in cell.metrics if each.kernel} for cell in cells]
    names = [each for each in names if each]
    if len(names) < 2:
        return None
    every, common = set.union(*names), set.intersection(*names)
    apart = f"; {len(every - common)} of them are not in every cell" if every != common else ""
    return f"{counted(len(every), 'kernel')} measured in {len(names)} cells{apart}"
