"""The matrix as a table: a column for each toolkit, and a row for each mix of the other axes."""

from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.text import Text

from cudabox.model.record import CellRecord
from cudabox.report.console import styled
from cudabox.report.text import varying_axes

_STYLES = {
    "passed": "green",
    "built": "cyan",
    "failed": "bold red",
    "error": "magenta",
    "not-run": "dim",
}
_GAP = 3
_WIDEST_LABEL = 48


def verdict(cell: CellRecord) -> Text:
    """A cell's result, readable without colour."""
    if cell.flaky:
        failures = sum(attempt.status == "failed" for attempt in cell.attempts)
        return styled(f"FLAKY ({failures} of {len(cell.attempts)} failed)", "bold red")
    if cell.status != "failed":
        if cell.expected is False:
            return styled(f"{cell.status} (UNEXPECTED)", "bold red")
        limits = [f"{axis} not tried" for axis in cell.untried_axes]
        limits += ["partly checked"] if cell.not_checked else []
        if limits and cell.status in ("passed", "built"):
            return styled(f"{cell.status} ({', '.join(limits)})", "yellow")
        return styled(cell.status, _STYLES[cell.status])
    if cell.expected:
        return styled(f"failed {cell.failed_step} (known)", "yellow")
    return styled(f"FAILED {cell.failed_step}", _STYLES["failed"])


def grid(cells: Sequence[CellRecord], shown: Mapping[str, Text], width: int) -> list[Text]:
    """The table's lines. `shown` has a text for each cell's id."""
    others = [axis for axis in varying_axes([cell.axes for cell in cells]) if axis != "cuda"]
    versions = list(dict.fromkeys(cell.axes["cuda"] for cell in cells))
    mixes: dict[tuple[str, ...], dict[str, Text]] = {}
    for cell in cells:
        mix = tuple(cell.axes.get(axis, "-") for axis in others)
        mixes.setdefault(mix, {})[cell.axes["cuda"]] = shown[cell.id]
    wide = [[*map(_heading, others), *(_heading(f"CUDA {version}") for version in versions)]]
    for mix, results in mixes.items():
        wide.append([*map(_label, mix), *(results.get(v, styled("-", "dim")) for v in versions)])
    lines = align(wide)
    if others and max(line.cell_len for line in lines) <= min(width, 160):
        return lines
    # Too many toolkits to stand side by side, or nothing to set against them.
    tall = [[*map(_heading, ["cuda", *others, "result"])]]
    for cell in cells:
        tall.append([*(_label(cell.axes.get(a, "-")) for a in ["cuda", *others]), shown[cell.id]])
    return align(tall)


def _heading(text: str) -> Text:
    return styled(text, "bold")


def _label(text: str) -> Text:
    half = _WIDEST_LABEL // 2
    return styled(text or '""' if len(text) <= _WIDEST_LABEL else f"{text[:half]}...{text[-half:]}")


def print_table(console: Console, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    top = [[styled(each, "bold") for each in headings]]
    for line in align(top + [[styled(each) for each in row] for row in rows]):
        console.print(line, soft_wrap=True)


def align(rows: Sequence[Sequence[Text]]) -> list[Text]:
    widths = [max(text.cell_len for text in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        line = Text(no_wrap=True, overflow="crop")
        for text, width in zip(row, widths, strict=True):
            line.append_text(text).append(" " * (width - text.cell_len + _GAP))
        line.rstrip()
        lines.append(line)
    return lines
