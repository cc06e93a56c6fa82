"""Renders a run as Markdown, for pasting into an issue and for GitHub's step summary."""

import itertools
from collections.abc import Sequence
from functools import partial

from cudabox.analysis.matrix.conditions import in_words, shortest_condition
from cudabox.analysis.matrix.findings import outcome_of
from cudabox.model.record import CellRecord, Finding, RunRecord
from cudabox.report import facts
from cudabox.report.grid import layout, verdict
from cudabox.report.logs import excerpt
from cudabox.report.markdown_syntax import (
    MOST_BYTES,
    bullets,
    clipped,
    code,
    fenced,
    paragraphs,
    prose,
    section,
    short_code,
    short_prose,
    size,
    table_head,
    table_row,
)
from cudabox.report.numbers import Table, tables_of
from cudabox.report.text import counted, grouped, varying_axes

_MOST_ROWS = 100
_WIDEST_LABEL = 80
_ROOM_FOR_A_LOG = 2500
_WORST_FIRST = list(facts.STANDINGS)  # the classes of result, worst first
# Each part of a run's Markdown that is cut for length points to the run's HTML report.
_section = partial(section, complete_in="The HTML report")
_bullets = partial(bullets, complete_in="The HTML report")


def markdown(record: RunRecord, room: int = MOST_BYTES) -> str:
    """Render a run in `room` bytes. Each section has a share, and the failures get the rest."""
    cells = record.cells
    counts = "; ".join(f"{n} {facts.STANDINGS[name]}" for name, n in facts.tally(record).items())
    before = [
        f"## {short_prose(record.recipe.name)}: {facts.conclusion(record)}",
        f"{counted(len(cells), 'cell')}: {counts}." if cells else "No cells.",
        _bullets("Notes", list(map(short_prose, facts.notes(record))), room // 20),
        _bullets("Findings", list(map(_finding, record.findings)), room // 6),
        _grid(cells, room // 4) if cells else "",
        _bullets("Not checked", list(map(short_prose, facts.not_checked(cells))), room // 12),
    ]
    after = [
        *(_numbers(table, room // 16) for table in tables_of(cells)),
        _predictions(cells, room // 10),
        _bullets("Not reproducible", _unsteady_artifacts(cells), room // 20),
        _bullets("Built from", list(map(short_prose, facts.built_from(cells))), room // 12),
        _bullets("Toolchains", _toolchains(record), room // 10),
        f"<sub>{short_prose(facts.provenance(record))}</sub>\n",
    ]
    details = _details(cells, room - size("\n\n".join([*before, *after])))
    return paragraphs(*before, details, *after)


def _finding(finding: Finding) -> str:
    text = short_prose(finding.text)
    if cause := facts.cause(finding.diagnosis):
        return f"{text}: {short_prose(cause)}"
    evidence = finding.diagnosis.evidence if finding.diagnosis else ()
    return f"{text}: {short_code(evidence[0])}" if evidence else text


def _result(cell: CellRecord) -> str:
    text = short_prose(verdict(cell).plain)
    return f"**{text}**" if facts.standing(cell) in facts.SURPRISES else text


def _rank(cell: CellRecord) -> int:
    return _WORST_FIRST.index(facts.standing(cell))


def _grid(cells: Sequence[CellRecord], room: int) -> str:
    axes, versions, combinations = layout(cells)
    if axes:
        headings = [*axes, *(f"CUDA {version}" for version in versions)]
        rows = list(combinations.items())
    else:
        headings = ["CUDA", "result"]
        rows = [((cell.axes["cuda"],), [cell]) for cell in cells]

    def line(labels: Sequence[str | None], results: Sequence[CellRecord | None]) -> str:
        names = ("-" if each is None else short_code(each, _WIDEST_LABEL) for each in labels)
        return table_row([*names, *(_result(cell) if cell else "-" for cell in results)])

    head = _table_head("Cells", headings)
    if size(head) > room // 2:
        return "### Cells\n\nThe table is too wide to show. The HTML report has it."
    if len(rows) > _MOST_ROWS or sum(size(line(*row)) for row in rows) > room // 2:
        # The table may be cut, so the worst results go first.
        rows.sort(key=lambda row: min(_rank(cell) for cell in row[1] if cell))
    return _section(head, itertools.starmap(line, rows[:_MOST_ROWS]), len(rows), room)


def _details(cells: Sequence[CellRecord], room: int) -> str:
    groups = grouped(
        ((outcome_of(cell), verdict(cell).plain, *facts.explanation(cell).items()), cell)
        for cell in sorted(cells, key=_rank)
        if facts.standing(cell) not in ("passed", "not-run")
    )
    blocks = (_detail(group, cells) for group in groups.values())
    return _section("### Details", blocks, len(groups), room, "\n\n")


def _named(group: Sequence[CellRecord], cells: Sequence[CellRecord]) -> str:
    """Describe a group of cells by its one id, or by a condition on the axes."""
    if len(group) == 1:
        return short_code(group[0].id)
    if len(group) == len(cells):
        return f"all {len(group)} cells"
    ids = {cell.id for cell in group}
    condition = shortest_condition(
        [cell.axes for cell in cells if cell.id in ids],
        [cell.axes for cell in cells if cell.id not in ids],
        varying_axes([cell.axes for cell in cells]),
    )
    return f"{short_prose(in_words(condition))} ({len(group)} cells)"


def _detail(group: Sequence[CellRecord], cells: Sequence[CellRecord]) -> str:
    cell = group[0]
    fields = facts.explanation(cell).items()
    parts = [
        f"#### {short_prose(verdict(cell).plain)}: {_named(group, cells)}",
        "\n".join(f"- **{label}:** {short_prose(text, 1500)}" for label, text in fields),
    ]
    if evidence := facts.evidence(cell):
        parts.append(fenced("\n".join(map(clipped, evidence[:10]))))
    parts.append("To rerun one of them:" if len(group) > 1 else "To rerun it:")
    parts.append(fenced(cell.rerun, "sh"))
    if (step := cell.failure) and step.log:
        log = excerpt(step.log, evidence, _ROOM_FOR_A_LOG)
        if log and log.lines:
            parts += ["<details><summary>Its log</summary>", fenced(str(log)), "</details>"]
        else:
            parts.append(f"Its log is {'empty' if log else 'missing'}.")
    return paragraphs(*parts)


def _table_head(title: str, headings: Sequence[str]) -> str:
    return f"### {title}\n\n" + table_head([short_prose(each, _WIDEST_LABEL) for each in headings])


def _numbers(table: Table, room: int) -> str:
    head = _table_head("Numbers", table.headings)
    rows = (table_row([short_code(first, 200), *map(prose, rest)]) for first, *rest in table.rows)
    return paragraphs(_section(head, rows, len(table.rows), room), table.left_out)


def _predictions(cells: Sequence[CellRecord], room: int) -> str:
    groups = grouped((line, cell) for cell in cells for line in facts.predictions(cell))
    items = (f"- {short_prose(line)}, for {_named(group, cells)}" for line, group in groups.items())
    return _section("### Predicted, not run\n", items, len(groups), room)


def _unsteady_artifacts(cells: Sequence[CellRecord]) -> list[str]:
    return [
        f"{code(artifact.name)} of {code(artifact.step)} differs between attempts, in "
        + counted(len(group), "cell")
        for artifact, group in facts.unsteady_artifacts(cells).items()
    ]


def _toolchains(record: RunRecord) -> list[str]:
    toolchains = [
        "\n  - ".join(map(short_prose, [words, *notes]))
        for words, notes in facts.toolchains(record).items()
    ]
    return [*toolchains, *(short_prose(f"GPU: {each}") for each in facts.gpus(record.cells))]
