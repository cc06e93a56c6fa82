"""Renders a run as a support matrix for a project's README, as an SVG or as a Markdown table."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape

from rich.cells import cell_len

from cudabox.analysis.matrix.findings import has_left_cuda_out
from cudabox.model.recipe import COMPILER_AXES
from cudabox.model.record import CellRecord, RunRecord
from cudabox.model.versions import is_within, series
from cudabox.report import facts
from cudabox.report.grid import layout
from cudabox.report.markdown_syntax import clipped, paragraphs, prose, table_head, table_row
from cudabox.report.text import grouped, printable

_GREEN, _AMBER, _RED, _GREY = "#1a7f37", "#9a6700", "#cf222e", "#57606a"
# Each word that a cell can show, with its colour and meaning. Colour only repeats the words.
_LEGEND: dict[str, tuple[str | None, str]] = {
    "passed": (_GREEN, "every step that applies to it ran and passed"),
    "built": (_GREY, "it compiles, and its GPU steps were not run"),
    "with patch": (_AMBER, "the source was patched first, so it may fail as it is"),
    "partly checked": (_AMBER, "some faults of its kernels could not have been seen"),
    "no CUDA compiled": (_AMBER, "its steps passed, but compiled no CUDA code"),
    "failed": (_RED, "a step failed"),
    "flaky": (_RED, "it passed in some attempts, and failed in others"),
    "not tried": (_GREY, "it could not be run, or one of its values reached no step that ran"),
    "-": (None, "this combination is not in the run"),
}
_NARROWEST_NOTES = 90  # in characters
_LONGEST_LABEL = 60
_CHAR_WIDTH, _ROW_HEIGHT, _NOTE_HEIGHT, _PADDING = 7.3, 26, 14, 12  # in pixels
_NOTE_SCALE = 0.85  # the width of the notes' smaller font, relative to the table's


@dataclass(frozen=True)
class _Support:
    headings: list[str]
    rows: list[tuple[list[str], list[list[str]]]]  # labels, then the words for each toolkit
    legend: dict[str, str]
    footnotes: list[str]


def _result(cell: CellRecord) -> list[str]:
    """Return the cell's result and what qualifies it, in words of the legend."""
    if cell.status in ("error", "not-run") or (cell.untried_axes and cell.status != "failed"):
        return ["not tried"]
    words: list[str] = ["flaky" if cell.flaky else cell.status]
    if has_left_cuda_out(cell) and not cell.flaky:
        words = ["no CUDA compiled"]
    if any(origin.patches for origin in cell.built_from):
        words.append("with patch")
    if cell.not_checked and cell.status != "failed":
        words.append("partly checked")
    return words


def _in_words(result: Sequence[str]) -> str:
    return ", ".join(result).replace(", with", " with")


def _label(cells: Sequence[CellRecord], axis: str) -> str:
    """Return an axis value's name, with the versions behind it if it is one such as `latest`."""
    name = cells[0].axes.get(axis, "-")
    toolchains = [cell.toolchain for cell in cells if cell.toolchain]
    versions = []
    if axis == "cuda":
        versions = [series(each.cuda) for each in toolchains if not is_within(each.cuda, name)]
    elif axis in COMPILER_AXES and name == "latest":
        versions = [each.compiler.split()[-1] for each in toolchains]
    if versions:
        name = f"{', '.join(dict.fromkeys(versions))} ({name})"
    return clipped(printable(name), _LONGEST_LABEL)


def _support(record: RunRecord) -> _Support:
    row_axes = layout(record.cells).axes
    cells = []
    for cell in record.cells:
        untried = (*cell.untried_axes, *(cell.gpu_only_axes if cell.status == "built" else ()))
        # An untried axis qualifies a result only if the table shows that axis.
        shown = tuple(axis for axis in untried if axis in row_axes)
        cells.append(replace(cell, untried_axes=shown))
    columns = grouped((cell.axes["cuda"], cell) for cell in cells)
    rows = []
    for row in layout(cells).rows.values():
        labels = [_label([cell for cell in row if cell], axis) or '""' for axis in row_axes]
        rows.append((labels, [_result(cell) if cell else ["-"] for cell in row]))
    used = {word for _, results in rows for result in results for word in result}
    legend = {word: meaning for word, (_, meaning) in _LEGEND.items() if word in used}
    toolkits = (f"CUDA {_label(column, 'cuda')}" for column in columns.values())
    return _Support([*map(printable, row_axes), *toolkits], rows, legend, _footnotes(record, cells))


def _footnotes(record: RunRecord, cells: Sequence[CellRecord]) -> list[str]:
    gpus = dict.fromkeys(step.gpu.label for cell in cells for step in cell.steps if step.gpu)
    notes = [
        *(f"Built from {line}" for line in facts.built_from(cells)),
        *(f"Not tried: {line}" for line in facts.not_tried(cells)),
        *facts.not_checked(cells),
        f"GPU steps ran on {', '.join(gpus)}" if gpus else "No step ran on a GPU",
        *(["Only some cells of the matrix were run"] if record.cover else []),
        *facts.shard_notes(record),
    ]
    if any(cell.source and not cell.built_from for cell in cells):
        notes.append("The record is too old to say whether the source was patched")
    if facts.is_faulty_merge(record):  # any other error is a cell's own, which its result shows
        notes.append(f"Incomplete: {record.error}")
    return [clipped(printable(each)) for each in notes]


def support_table(record: RunRecord) -> str:
    support = _support(record)
    head = table_head(list(map(prose, support.headings or ["no cells"])))
    rows = (
        table_row(map(prose, [*labels, *map(_in_words, results)]))
        for labels, results in support.rows
    )
    legend = (f"- **{prose(word)}**: {meaning}" for word, meaning in support.legend.items())
    blocks = ["\n".join([head, *rows]), "\n".join(legend), *map(prose, support.footnotes)]
    return paragraphs(*blocks) + "\n"


def support_picture(record: RunRecord) -> str:
    support = _support(record)
    table: list[list[tuple[str, str | None]]] = [[(each, None) for each in support.headings]]
    for labels, results in support.rows:
        boxes = [(_in_words(each), _colour(each)) for each in results]
        table.append([*((label, None) for label in labels), *boxes])
    widths = [_width(*(text for text, _ in column)) for column in zip(*table, strict=True)]
    name = clipped(printable(record.recipe.name), _LONGEST_LABEL)
    notes = [f"{word}: {meaning}" for word, meaning in support.legend.items()]
    notes += ["", *support.footnotes, printable(facts.provenance(record))]
    room = max(_NARROWEST_NOTES, int(sum(widths) / _CHAR_WIDTH))
    lines = [
        line
        for note in notes
        for line in textwrap.wrap(note.replace("`", ""), room, subsequent_indent="  ") or [""]
    ]
    width = round(max(sum(widths), _width(name), _width(*lines) * _NOTE_SCALE) + _PADDING)
    top_of_notes = (len(table) + 1) * _ROW_HEIGHT + 4
    height = top_of_notes + len(lines) * _NOTE_HEIGHT + _PADDING
    shapes = [f'<text x="{_PADDING}" y="19" font-weight="bold">{escape(name)}</text>']
    for number, row in enumerate(table, 1):
        x = _PADDING / 2
        for (text, colour), column_width in zip(row, widths, strict=True):
            shapes.append(_box(text, x, number * _ROW_HEIGHT, column_width, colour))
            x += column_width
    for number, line in enumerate(lines, 1):
        place = f'x="{_PADDING}" y="{top_of_notes + number * _NOTE_HEIGHT}" xml:space="preserve"'
        shapes.append(f'<text {place} font-size="10" fill="{_GREY}">{escape(line)}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" '
        'font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="12">\n'
        f"<title>What {escape(name)} supports</title>\n"
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _colour(result: Sequence[str]) -> str | None:
    """Return the colour of a result. A qualified pass takes the colour of its last qualifier."""
    return _LEGEND[result[-1] if result[0] == "passed" else result[0]][0]


def _width(*texts: str) -> float:
    return max(map(cell_len, texts)) * _CHAR_WIDTH + 2 * _PADDING


def _box(text: str, x: float, y: int, room: float, colour: str | None) -> str:
    is_filled = colour == _GREEN or text.startswith("failed")
    ink, frame = colour or "#1f2328", ""
    if colour:
        ink = "#fff" if is_filled else colour
        frame = (
            f'<rect x="{x + 2:.0f}" y="{y + 2}" width="{room - 4:.0f}" height="{_ROW_HEIGHT - 4}" '
            f'rx="4" stroke="{colour}" fill="{colour if is_filled else "none"}"/>'
        )
    place = f'x="{x + room / 2:.0f}" y="{y + 17}" text-anchor="middle"'
    return f'{frame}<text {place} fill="{ink}">{escape(text)}</text>'
