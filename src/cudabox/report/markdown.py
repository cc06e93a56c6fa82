"""Markdown, to paste into an issue and for GitHub's step summary."""

import itertools
from collections.abc import Hashable, Sequence

from cudabox.analysis.matrix.conditions import in_words, shortest_condition
from cudabox.analysis.matrix.findings import outcome_of
from cudabox.model.record import CellRecord, Finding, RunRecord
from cudabox.report import facts
from cudabox.report.grid import verdict
from cudabox.report.logs import excerpt
from cudabox.report.markdown_syntax import (
    MOST_BYTES,
    bullets,
    clipped,
    code,
    fenced,
    prose,
    section,
    size,
    table_head,
    table_row,
)
from cudabox.report.numbers import Table, tables_of
from cudabox.report.text import counted, varying_axes

_MOST_ROWS = 100
_WIDEST_LABEL = 80
_ROOM_FOR_A_LOG = 2500
_URGENCY = list(facts.STANDINGS)


def markdown(record: RunRecord, room: int = MOST_BYTES) -> str:
    """Each part has its share of `room` bytes, and the failures get all that is left."""
    cells = record.cells
    counts = "; ".join(f"{n} {facts.STANDINGS[name]}" for name, n in facts.tally(record).items())
    before = [
        f"## {_sentence(record.recipe.name)}: {facts.conclusion(record)}",
        f"{counted(len(cells), 'cell')}: {counts}." if cells else "No cells.",
        bullets("Notes", list(map(_sentence, facts.notes(record))), room // 20),
        bullets("Findings", list(map(_finding, record.findings)), room // 6),
        _grid(cells, room // 4) if cells else "",
        bullets("Not checked", list(map(_sentence, facts.not_checked(cells))), room // 12),
    ]
    after = [
        *(_numbers(table, room // 16) for table in tables_of(cells)),
        _predictions(cells, room // 10),
        bullets("Not reproducible", _unsteady_artifacts(cells), room // 20),
        bullets("Built from", list(map(_sentence, facts.built_from(cells))), room // 12),
        bullets("Toolchains", _toolchains(record), room // 10),
        f"<sub>{_sentence(facts.provenance(record))}</sub>\n",
    ]
    details = _details(cells, room - size("\n\n".join([*before, *after])))
    return "\n\n".join(filter(None, [*before, details, *after]))


def _sentence(text: str) -> str:
    return prose(clipped(text))


def _finding(finding: Finding) -> str:
    said = finding.diagnosis
    why = _sentence(facts.cause(said)) or (
        said and said.evidence and code(clipped(said.evidence[0]))
    )
    return _sentence(finding.text) + (f": {why}" if why else "")


def _result(cell: CellRecord) -> str:
    text = _sentence(verdict(cell).plain)
    return f"**{text}**" if facts.standing(cell) in facts.SURPRISES else text


def _urgency(cell: CellRecord) -> int:
    return _URGENCY.index(facts.standing(cell))


def _grid(cells: Sequence[CellRecord], room: int) -> str:
    others = [axis for axis in varying_axes([cell.axes for cell in cells]) if axis != "cuda"]
    versions = list(dict.fromkeys(cell.axes["cuda"] for cell in cells))
    mixes: dict[tuple[str | None, ...], dict[str, CellRecord]] = {}
    for cell in cells:
        mixes.setdefault(tuple(map(cell.axes.get, others)), {})[cell.axes["cuda"]] = cell
    if others:
        headings = [*others, *(f"CUDA {version}" for version in versions)]
        rows = [(mix, [row.get(version) for version in versions]) for mix, row in mixes.items()]
    else:
        headings = ["CUDA", "result"]
        rows = [((cell.axes["cuda"],), [cell]) for cell in cells]

    def line(labels: Sequence[str | None], results: Sequence[CellRecord | None]) -> str:
        names = ("-" if each is None else code(clipped(each, _WIDEST_LABEL)) for each in labels)
        return table_row([*names, *(_result(cell) if cell else "-" for cell in results)])

    head = "### Cells\n\n" + table_head([prose(clipped(h, _WIDEST_LABEL)) for h in headings])
    if size(head) > room // 2:
        return "### Cells\n\nThe table is too wide to show. The HTML report has it."
    if len(rows) > _MOST_ROWS or sum(size(line(*row)) for row in rows) > room // 2:
        rows.sort(key=lambda row: min(_urgency(cell) for cell in row[1] if cell))
    return section(head, itertools.starmap(line, rows[:_MOST_ROWS]), len(rows), room)


def _details(cells: Sequence[CellRecord], room: int) -> str:
    groups: dict[Hashable, list[CellRecord]] = {}
    for cell in sorted(cells, key=_urgency):
        if facts.standing(cell) not in ("passed", "not-run"):
            key = (outcome_of(cell), verdict(cell).plain, *facts.explanation(cell).items())
            groups.setdefault(key, []).append(cell)
    blocks = (_detail(group, cells) for group in groups.values())
    return section("### Details", blocks, len(groups), room, "\n\n")


def _which(group: Sequence[CellRecord], cells: Sequence[CellRecord]) -> str:
    if len(group) == 1:
        return code(clipped(group[0].id))
    if len(group) == len(cells):
        return f"all {len(group)} cells"
    ids = {cell.id for cell in group}
    condition = shortest_condition(
        [cell.axes for cell in cells if cell.id in ids],
        [cell.axes for cell in cells if cell.id not in ids],
        varying_axes([cell.axes for cell in cells]),
    )
    return f"{_sentence(in_words(condition))} ({len(group)} cells)"


def _detail(group: Sequence[CellRecord], cells: Sequence[CellRecord]) -> str:
    cell = group[0]
    fields = facts.explanation(cell).items()
    parts = [
        f"#### {_sentence(verdict(cell).plain)}: {_which(group, cells)}",
        "\n".join(f"- **{label}:** {prose(clipped(text, 1500))}" for label, text in fields),
    ]
    if evidence := facts.evidence(cell):
        parts.append(fenced("\n".join(map(clipped, evidence[:10]))))
    parts += ["To rerun one of them:" if group[1:] else "To rerun it:", fenced(cell.rerun, "sh")]
    if (step := cell.failure) and step.log:
        log = excerpt(step.log, evidence, _ROOM_FOR_A_LOG)
        if log and log.lines:
            parts += ["<details><summary>Its log</summary>", fenced(str(log)), "</details>"]
        else:
            parts.append(f"Its log is {'empty' if log else 'missing'}.")
    return "\n\n".join(filter(None, parts))


def _numbers(table: Table, room: int) -> str:
    head = "### Numbers\n\n" + table_head(
        [prose(clipped(h, _WIDEST_LABEL)) for h in table.headings]
    )
    rows = (
        table_row([code(clipped(first, 200)), *map(prose, rest)]) for first, *rest in table.rows
    )
    return "\n\n".join(filter(None, [section(head, rows, len(table.rows), room), table.left_out]))


def _predictions(cells: Sequence[CellRecord], room: int) -> str:
    groups: dict[str, list[CellRecord]] = {}
    for cell in cells:
        for line in facts.predictions(cell):
            groups.setdefault(line, []).append(cell)
    items = (f"- {_sentence(line)}, for {_which(group, cells)}" for line, group in groups.items())
    return section("### Predicted, not run\n", items, len(groups), room)


def _unsteady_artifacts(cells: Sequence[CellRecord]) -> list[str]:
    differing = dict.fromkeys(each for c in cells for each in c.artifacts if not each.identical)
    return [
        f"{code(each.name)} of {code(each.step)} differs between attempts, in "
        + counted(sum(each in cell.artifacts for cell in cells), "cell")
        for each in differing
    ]


def _toolchains(record: RunRecord) -> list[str]:
    gpus = dict.fromkeys(step.gpu for cell in record.cells for step in cell.steps if step.gpu)
    return [
        "\n  - ".join(map(_sentence, [words, *notes]))
        for words, notes in facts.toolchains(record).items()
    ] + [_sentence(f"GPU: {gpu.name} ({gpu.arch}), driver {gpu.driver}") for gpu in gpus]
