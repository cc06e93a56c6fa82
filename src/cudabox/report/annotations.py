"""Writes GitHub Actions annotations, such as `::error title=...::message`, for a run's failures."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from cudabox.analysis.matrix.findings import outcome_of
from cudabox.model.record import CellRecord, RunRecord
from cudabox.model.wording import listed
from cudabox.report import facts
from cudabox.report.error_locations import Origin, Origins
from cudabox.report.grid import verdict
from cudabox.report.markdown_syntax import clipped
from cudabox.report.text import counted, grouped, printable

# GitHub shows ten errors of a step, and the runner adds one for the exit code.
_MOST_ERRORS = 9
_MOST_CELLS_NAMED = 4
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_VALUE_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def annotation(
    level: str, title: str, lines: Sequence[str], checkout: Path, origin: Origin | None = None
) -> str:
    """Return one workflow command. It points at `origin` only if that file is in the checkout."""
    properties = {"title": clipped(title, 200)}
    if origin and (file := origin.file.resolve()).is_relative_to(checkout.resolve()):
        properties |= {"file": str(file.relative_to(checkout.resolve())), "line": str(origin.line)}
    head = ",".join(f"{k}={printable(v).translate(_VALUE_ESCAPES)}" for k, v in properties.items())
    message = "\n".join(printable(clipped(line, 1500)) for line in lines)
    return f"::{level} {head}::{message.translate(_MESSAGE_ESCAPES)}"


def annotations(record: RunRecord, checkout: Path) -> list[str]:
    """Annotate each group of cells that did not do as expected, and an incomplete run."""
    name, lines = record.recipe.name, []
    if record.error:
        title = f"{name}: the answer is incomplete"
        lines.append(annotation("error", title, [record.error], checkout))
    groups = _unexpected_groups(record)
    room = _MOST_ERRORS - len(lines)
    shown = groups if len(groups) <= room else groups[: room - 1]
    for origin, cells in shown:
        title = f"{name}: {verdict(cells[0]).plain}"
        lines.append(annotation("error", title, list(_message_lines(cells)), checkout, origin))
    if rest := sum(len(cells) for _, cells in groups[len(shown) :]):
        more = f"{counted(rest, 'more cell')} did not do as expected. The summary has them."
        lines.append(annotation("error", name, [more], checkout))
    return lines


def _unexpected_groups(record: RunRecord) -> list[tuple[Origin | None, list[CellRecord]]]:
    """Group the cells with an unexpected result by that result and by the error's source line."""
    origins_in = cache(Origins)

    def origin_of(cell: CellRecord) -> Origin | None:
        # In a merge of several recipes, a cell's first axis names its recipe.
        recipe = record.recipes.get(next(iter(cell.axes.values())), record.recipe)
        return origins_in(recipe).of(cell, facts.evidence(cell))

    groups = grouped(
        ((origin_of(cell), outcome_of(cell), verdict(cell).plain, cell.known_failure), cell)
        for cell in record.cells
        if facts.standing(cell) in facts.SURPRISES
    )
    return [(origin, cells) for (origin, *_), cells in groups.items()]


def _message_lines(cells: Sequence[CellRecord]) -> Iterator[str]:
    cell = cells[0]
    yield from facts.evidence(cell)
    for label, text in facts.explanation(cell).items():
        if label not in ("Kind", "Phase", "Confidence"):
            yield f"{label}: {text}"
    ids = listed([each.id for each in cells], _MOST_CELLS_NAMED)
    yield f"{'Cells' if len(cells) > 1 else 'Cell'}: {ids}"
    yield f"Rerun: {cell.rerun}"
