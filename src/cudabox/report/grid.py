"""Lays out a run's cells as a table, with a column for each CUDA and rows for the other axes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text

from cudabox.model.record import CellRecord
from cudabox.report.terminal import Terminal, aligned, styled
from cudabox.report.text import varying_axes

_STYLES = {
    "passed": "green",
    "built": "cyan",
    "failed": "bold red",
    "error": "magenta",
    "not-run": "dim",
}
_WIDEST_LABEL = 48
_WIDEST_TABLE = 160


def verdict(cell: CellRecord) -> Text:
    """Return a cell's result, readable without colour."""
    if cell.flaky:
        failures = sum(attempt.status == "failed" for attempt in cell.attempts)
        return styled(f"FLAKY ({failures} of {len(cell.attempts)} failed)", "bold red")
    if cell.status != "failed":
        if cell.expected is False:
            return styled(f"{cell.status} (UNEXPECTED)", "bold red")
        caveats = [f"{axis} not tried" for axis in cell.untried_axes]
        caveats += ["partly checked"] if cell.not_checked else []
        if caveats and cell.status in ("passed", "built"):
            return styled(f"{cell.status} ({', '.join(caveats)})", "yellow")
        return styled(cell.status, _STYLES[cell.status])
    if cell.expected:
        return styled(f"failed {cell.failed_step} (known)", "yellow")
    return styled(f"FAILED {cell.failed_step}", _STYLES["failed"])


class Layout(NamedTuple):
    """Where each cell stands in the table."""

    axes: list[str]  # those that vary, other than `cuda`
    versions: list[str]  # of CUDA
    # For each combination of the axes' values, a cell for each version. None marks a gap.
    rows: dict[tuple[str | None, ...], list[CellRecord | None]]


def layout(cells: Sequence[CellRecord]) -> Layout:
    axes = [axis for axis in varying_axes([cell.axes for cell in cells]) if axis != "cuda"]
    versions = list(dict.fromkeys(cell.axes["cuda"] for cell in cells))
    placed = {(tuple(map(cell.axes.get, axes)), cell.axes["cuda"]): cell for cell in cells}
    labels = dict.fromkeys(values for values, _ in placed)
    rows = {values: [placed.get((values, cuda)) for cuda in versions] for values in labels}
    return Layout(axes, versions, rows)


def grid(
    cells: Sequence[CellRecord], terminal: Terminal, text_of: Callable[[CellRecord], Text] = verdict
) -> list[Text]:
    """Return the table's lines, in a form that fits the terminal."""
    axes, versions, rows = layout(cells)
    wide = [
        [*map(_label, values), *(text_of(cell) if cell else styled("-", "dim") for cell in row)]
        for values, row in rows.items()
    ]
    lines = aligned([*axes, *(f"CUDA {version}" for version in versions)], wide)
    if axes and max(line.cell_len for line in lines) <= min(terminal.console.width, _WIDEST_TABLE):
        return lines
    # Give each cell a row, since the table is too wide or only CUDA varies.
    tall = [[*(_label(cell.axes.get(a)) for a in ["cuda", *axes]), text_of(cell)] for cell in cells]
    return aligned(["cuda", *axes, "result"], tall)


def _label(value: str | None) -> Text:
    text = "-" if value is None else (value or '""')
    half = _WIDEST_LABEL // 2
    return styled(text if len(text) <= _WIDEST_LABEL else f"{text[:half]}...{text[-half:]}")
