"""Reports how two runs differ (`report --compare`) in the terminal, as Markdown and as JSON."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from cudabox.analysis.matrix.changes import CellChange, Changes, Difference
from cudabox.analysis.matrix.number_changes import NumberChange
from cudabox.analysis.matrix.number_findings import is_significant
from cudabox.model.errors import ExitCode
from cudabox.model.record import RECORD_FORMAT, CellRecord, RunRecord
from cudabox.report import facts
from cudabox.report import markdown_syntax as syntax
from cudabox.report.grid import verdict
from cudabox.report.markdown_syntax import MOST_BYTES, short_code, short_prose, size
from cudabox.report.numbers import shift_fields
from cudabox.report.terminal import Terminal, styled
from cudabox.report.text import at_most, counted, grouped

_MOST_CELLS_NAMED = 8
_MOST_NUMBERS = 20
_TITLES = {
    "newly_failing": ("newly failing", "bold red"),
    "other_cause": ("failing for another cause", "bold red"),
    "fixed": ("fixed", "bold green"),
    "not_tried": ("no longer tried", "bold magenta"),
    "other_status": ("with another status", "bold"),
    "added": ("added", "bold"),
    "removed": ("removed", "bold"),
}


@dataclass(frozen=True)
class _Entry:
    """One change, and the cells that share it."""

    headline: str
    cells: Sequence[str]
    why: Sequence[tuple[str, str]] = ()  # "was" or "now", each with the reason for that result


def print_changes(terminal: Terminal, changes: Changes) -> None:
    for label, run in (("before", changes.before), ("after", changes.after)):
        terminal.say(styled(f"{label:<8}", "dim"), f"{run.path} ({run.started})")
        terminal.lines(facts.built_from(run.cells), f"{'':<8}built from ")
    terminal.notes(_notes(changes))
    for title, style, entries in _sections(changes):
        terminal.heading(title, style=style)
        for entry in entries:
            terminal.say(f"  {entry.headline}")
            cells = [("cell", each) for each in at_most(entry.cells, _MOST_CELLS_NAMED)]
            for label, text in [*entry.why, *cells]:
                terminal.say(styled(f"    {label:<6}", "dim"), text)
    terminal.heading(_totals(changes))


def changes_markdown(changes: Changes) -> str:
    runs = (("Before", changes.before), ("After", changes.after))
    parts = [
        f"## {short_prose(changes.after.recipe.name)}: what changed",
        f"{_totals(changes)}.",
        "\n".join(f"- **{label}:** {_run_description(run)}" for label, run in runs),
        *(f"**Note:** {short_prose(note)}" for note in _notes(changes)),
    ]
    sections = _sections(changes)
    for done, (title, _, entries) in enumerate(sections):
        room = (MOST_BYTES - size("\n\n".join(parts))) // (len(sections) - done)
        items = list(map(_bullet, entries))
        parts.append(
            syntax.bullets(title.capitalize(), items, room, complete_in=syntax.JSON_OUTPUT)
        )
    return "\n\n".join(parts) + "\n"


def _run_description(run: RunRecord) -> str:
    lines = [facts.provenance(run), *(f"built from {each}" for each in facts.built_from(run.cells))]
    return "\n  - ".join(map(short_prose, lines))


def _notes(changes: Changes) -> list[str]:
    unchecked = facts.not_checked(changes.after.cells)
    return [*changes.notes, *(f"not checked in the later run: {line}" for line in unchecked)]


def changes_json(changes: Changes) -> str:
    def run(record: RunRecord) -> dict[str, object]:
        origins = list(dict.fromkeys(each for cell in record.cells for each in cell.built_from))
        return {
            "path": record.path,
            "started": record.started,
            "recipe": asdict(record.recipe),
            "built_from": origins,
        }

    def result(cell: CellRecord | None) -> dict[str, object] | None:
        names = ("status", "expected", "flaky", "failed_step", "reason", "diagnosis")
        return {name: getattr(cell, name) for name in names} if cell else None

    error = None
    if changes.untried:
        error = f"the later run did not try {counted(changes.untried, 'cell')}"
    elif changes.exit_code == ExitCode.INCOMPLETE:
        error = "some numbers could not be held to the threshold"
    document = {
        "format": RECORD_FORMAT,
        "exit_code": changes.exit_code,
        "error": error,
        "before": run(changes.before),
        "after": run(changes.after),
        **{
            kind: [{"id": c.id, "before": result(c.before), "after": result(c.after)} for c in each]
            for kind, each in changes.cells.items()
        },
        "unchanged": changes.unchanged,
        "toolchains": changes.toolchains,
        "artifacts": changes.artifacts,
        "metrics": [
            {
                "cell": each.cell,
                "earlier_cell": each.earlier_cell,
                **shift_fields(each.shift),
                "past_threshold": each.is_past_threshold,
            }
            for each in changes.numbers
        ],
        "not_compared": changes.uncompared,
        "notes": _notes(changes),
    }
    return json.dumps(document, indent=2, default=asdict) + "\n"


def _sections(changes: Changes) -> list[tuple[str, str, list[_Entry]]]:
    """Return what the terminal and Markdown both show: each section's title, style and entries."""
    sections = [(*_TITLES[kind], _cell_entries(cells)) for kind, cells in changes.cells.items()]
    past_threshold = [change for change in changes.numbers if change.is_past_threshold]
    others = (change for change in changes.numbers if not change.is_past_threshold)
    rest = [change for change in others if is_significant(change.shift)]
    gaps = changes.uncompared
    doubtful = _capped_entries((gap.reason, gap.cell) for gap in gaps if gap.leaves_threshold_open)
    other_gaps = ((gap.reason, gap.cell) for gap in gaps if not gap.leaves_threshold_open)
    sections += [
        ("numbers past the threshold", "bold red", _number_entries(past_threshold)),
        ("numbers that could not be held to the threshold", "bold magenta", doubtful),
        ("numbers that were not compared", "bold", _capped_entries(other_gaps)),
        ("numbers that changed", "bold", _number_entries(rest)),
        ("toolchain changes", "bold", list(map(_entry, changes.toolchains))),
        ("artifacts that differ", "bold", list(map(_entry, changes.artifacts))),
    ]
    return [(title, style, entries) for title, style, entries in sections if entries]


def _cell_entries(changes: Sequence[CellChange]) -> list[_Entry]:
    groups = grouped((_in_words(change), change.id) for change in changes)
    return [_Entry(headline, cells, why) for (headline, why), cells in groups.items()]


def _in_words(change: CellChange) -> tuple[str, tuple[tuple[str, str], ...]]:
    """Return a cell's two results, and the labelled reason for each that has one."""
    sides = {label: c for label, c in (("was", change.before), ("now", change.after)) if c}
    headline = " -> ".join(verdict(cell).plain for cell in sides.values())
    why = ((label, facts.gist(cell)) for label, cell in sides.items() if facts.gist(cell))
    return headline, tuple(why)


def _number_entries(changes: Sequence[NumberChange]) -> list[_Entry]:
    def where(each: NumberChange) -> str:
        is_same_cell = each.cell == each.earlier_cell
        return each.cell if is_same_cell else f"{each.earlier_cell} -> {each.cell}"

    return _capped_entries((each.shift.in_words(), where(each)) for each in changes)


def _capped_entries(headlines_and_cells: Iterable[tuple[str, str]]) -> list[_Entry]:
    """Group the cells by headline, and keep only the first `_MOST_NUMBERS` headlines."""
    cells = grouped(headlines_and_cells)
    headlines = at_most(list(cells), _MOST_NUMBERS, "and {} more, in --json")
    return [_Entry(headline, cells.get(headline, ())) for headline in headlines]


def _entry(difference: Difference) -> _Entry:
    """Word a difference, with each long digest cut to 12 digits."""
    before, after = (
        re.sub(r"([0-9a-f]{12})[0-9a-f]{20,}", r"\1", each or "(none)")
        for each in (difference.before, difference.after)
    )
    return _Entry(f"{difference.what}: {before} -> {after}", difference.cells)


def _bullet(entry: _Entry) -> str:
    lines = [short_prose(entry.headline)]
    lines += [f"{label}: {short_code(text)}" for label, text in entry.why]
    cells = at_most(entry.cells, _MOST_CELLS_NAMED)
    lines.append(", ".join(short_code(cell, 200) for cell in cells))
    return "\n  - ".join(filter(None, lines))


def _totals(changes: Changes) -> str:
    counts = [f"{len(cells)} {_TITLES[kind][0]}" for kind, cells in changes.cells.items() if cells]
    total = changes.unchanged + sum(map(len, changes.cells.values()))
    counts.append(f"{changes.unchanged} with the same result")
    past_threshold = sum(each.is_past_threshold for each in changes.numbers)
    numbers = f"; {counted(len(changes.numbers), 'number')} changed" if changes.numbers else ""
    numbers += f", {past_threshold} past the threshold" if past_threshold else ""
    unchecked = {each.cell for each in changes.uncompared if each.leaves_threshold_open}
    if unchecked:
        numbers += f"; the threshold could not be checked in {counted(len(unchecked), 'cell')}"
    elif uncompared := {each.cell for each in changes.uncompared}:
        numbers += f"; some numbers were not compared in {counted(len(uncompared), 'cell')}"
    return f"{counted(total, 'cell')}: {', '.join(counts)}{numbers}"
