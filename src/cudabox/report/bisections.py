"""A bisection for the terminal, as Markdown for an issue, and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict

from rich.text import Text

from cudabox.analysis.matrix.numbers import short_name
from cudabox.model.recipe import VERSION_AXES
from cudabox.model.record import CellRecord, Diagnosis
from cudabox.report import facts
from cudabox.report import markdown_syntax as syntax
from cudabox.report.explanation import print_failure
from cudabox.report.numbers import shift_fields, with_spread
from cudabox.report.terminal import Terminal, styled
from cudabox.report.text import at_most, counted
from cudabox.search.bisect.result import Bisection, Boundary, Point

_STYLES = {"good": "green", "bad": "red", "other-failure": "yellow", "untested": "dim"}
_MOST_ROWS = 60
_MOST_SHIFTS = 6
_MOST_DECLARATIONS = 4


def _axis(found: Bisection) -> str:
    return {"cuda": "CUDA", "source": "commit"}.get(found.axis, found.axis)


def _name(point: Point) -> str:
    return point.value[:12]


def _in_full(found: Bisection, point: Point) -> str:
    return f"{_axis(found)} {_name(point)}" + (f" ({point.title})" if point.title else "")


def _detail(found: Bisection, point: Point) -> str:
    """The commit's subject, or the release that the version stands for."""
    toolchain = point.cell.toolchain if point.cell else None
    if point.title or toolchain is None or found.axis not in VERSION_AXES:
        return (point.title or "")[:50]
    release = toolchain.cuda if found.axis == "cuda" else toolchain.compiler.split()[-1]
    return release if release != point.value else ""


def _outcome(found: Bisection, point: Point) -> str:
    cell = point.cell
    if cell is None or point.verdict == "untested":
        return point.reason or ""
    if found.metric:
        return _numbers_of(found, cell)
    if cell.status != "failed":
        outcome = "builds" if cell.status == "built" else "passes"
        return f"{outcome} (partly checked)" if cell.not_checked else outcome
    return f"fails {'now and then ' * bool(cell.flaky)}at `{cell.failed_step}`: {facts.gist(cell)}"


def _numbers_of(found: Bisection, cell: CellRecord) -> str:
    """Return the number of the first boundary, or else the highest that was looked at."""
    assert found.metric is not None
    keys = [(each.shifts[0].after.key, each.shifts[0].after.step) for each in found.boundaries]
    chosen = (e for e in cell.metrics if e.name == found.metric.name)
    followed = [each for each in chosen if each.kernel is None or found.metric.selects(each)]
    metric = max(followed, key=lambda each: ((each.key, each.step) in keys[:1], each.value))
    whose = f" of `{short_name(metric.kernel)}`" if metric.kernel else ""
    return f"{metric.name}{whose}: {with_spread(metric)}"


def _further_shifts(boundary: Boundary) -> list[str]:
    shifts = [each.in_words() for each in boundary.shifts]
    return at_most(shifts, _MOST_SHIFTS, "{} more get worse")[1:]  # the first is in the headline


def _headline(found: Bisection, boundary: Boundary) -> str:
    before, after = boundary.before, boundary.after
    if boundary.shifts:
        return f"{_axis(found)} {_name(before)} -> {_name(after)}: {boundary.shifts[0].in_words()}"
    works = "it works again"
    if boundary.runs_backwards:  # told in the order of time
        before, after, works = after, before, "it is mended"
    what = "it breaks" if before.verdict == "good" else "it fails in another way"
    what = works if after.verdict == "good" else what
    return f"{_axis(found)} {_name(before)} -> {_name(after)}: {what}"


def _range(boundary: Boundary) -> str | None:
    if not boundary.untested:
        return None
    names = list(map(_name, boundary.untested))
    listed = ", ".join(names) if len(names) < 9 else f"{names[0]} to {names[-1]}"
    later = boundary.before if boundary.runs_backwards else boundary.after
    return f"{listed} could not be tested, so the change is there or at {_name(later)}"


def _answer(boundary: Boundary) -> list[tuple[str, Point]]:
    """Return the two sides of a boundary with their labels, the earlier one first."""
    if boundary.runs_backwards:
        return [("last bad", boundary.after), ("mended by", boundary.before)]
    return [("last good", boundary.before), ("first bad", boundary.after)]


def _diagnosis(boundary: Boundary) -> Diagnosis | None:
    return boundary.after.cell.diagnosis if boundary.after.cell and not boundary.shifts else None


def _header_changes(boundary: Boundary) -> Iterator[str]:
    for each in boundary.declarations:
        yield f"@@ {each.name}" + (f" in {each.header}" if each.header != each.name else "")
        old, new = (
            (each.after, each.before) if boundary.runs_backwards else (each.before, each.after)
        )
        yield from (f"- {text}" for text in old[:_MOST_DECLARATIONS])
        yield from (f"+ {text}" for text in new[:_MOST_DECLARATIONS])


def _held(found: Bisection) -> str:
    return ", ".join(
        text if name in ("compiler", "os") else f"{name}={text}"
        for name, text in found.held.items()
    )


def _probes(found: Bisection) -> list[CellRecord]:
    return [point.cell for point in found.points if point.cell]


def _notes(found: Bisection) -> list[str]:
    """Add to the search's own notes what was built, unless that is the axis, and not checked."""
    probes = _probes(found)
    sources = [] if found.axis == "source" else facts.built_from(probes)
    unchecked = (f"not checked: {line}" for line in facts.not_checked(probes))
    return [*found.notes, *(f"built from {line}" for line in sources), *unchecked]


def print_bisection(terminal: Terminal, found: Bisection, markdown_file: str | None) -> None:
    terminal.say()
    details = [_detail(found, point) for point in found.points]
    widest = max((len(_name(point)) for point in found.points), default=0)
    for point, detail in zip(found.points, details, strict=True):
        label = f"{_name(point):<{widest}}  {detail:<{max(map(len, details))}}"
        verdict = styled(f"{point.verdict.partition('-')[0]:<9}", _STYLES[point.verdict])
        terminal.prose(Text.assemble(styled(f"{label}  "), verdict), _outcome(found, point))
    for boundary in found.boundaries:
        _print_boundary(terminal, found, boundary)
    terminal.say()
    if found.held:
        terminal.say(f"held fixed: {_held(found)}")
    for note in _notes(found):
        terminal.prose("note: ", note)
    probes = _probes(found)
    cached = sum(
        all(step.cached for step in cell.steps if step.log)
        for cell in probes
        if cell.status != "error"
    )
    terminal.say(f"{counted(len(probes), 'probe')}, {cached} from the cache, in {found.folder}")
    if markdown_file:
        terminal.say(f"for an issue: {markdown_file}")
    for boundary in found.boundaries[:1]:
        doubt = (
            f", or one of {len(boundary.untested)} untested before it" if boundary.untested else ""
        )
        if len(boundary.untested) == 1:
            doubt = f", or the untested {_name(boundary.untested[0])}"
        for (label, point), end in zip(_answer(boundary), ("", doubt), strict=True):
            style = f"bold {_STYLES[point.verdict]}"
            terminal.say(styled(f"{label}: ", style), _in_full(found, point), end)
    if found.problem:
        lead = "incomplete: " if found.boundaries else "no answer: "
        terminal.say(styled(lead, "bold red"), found.problem)


def _print_boundary(terminal: Terminal, found: Bisection, boundary: Boundary) -> None:
    terminal.heading(_headline(found, boundary))
    terminal.prose_field("range", _range(boundary))
    for difference in boundary.differences:
        terminal.prose_field("beware", difference)
    for words in _further_shifts(boundary):
        terminal.prose_field("also", words)
    terminal.field("SASS", str(boundary.sass_diff or ""))
    if (cell := boundary.after.cell) and _diagnosis(boundary):
        print_failure(terminal, cell)
        terminal.field("headers", *_header_changes(boundary))
        terminal.field("log", cell.failure.log if cell.failure else None)
        terminal.field("rerun", cell.rerun)


def bisection_markdown(found: Bisection) -> str:
    def sentence(text: str) -> str:
        return syntax.prose(syntax.clipped(text))

    title = found.problem or ""
    for boundary in found.boundaries[:1]:
        sides = _answer(boundary)
        title = ", ".join(f"{label} {_in_full(found, point)}" for label, point in sides)
    parts = [f"## {sentence(found.recipe)}: {sentence(title)}"]
    if found.problem and found.boundaries:
        parts.append(f"**The answer is incomplete:** {sentence(found.problem)}")
    if found.held:
        parts.append(f"Held fixed: {sentence(_held(found))}.")
    sections = []
    for boundary in found.boundaries:
        remarks = filter(
            None, [_range(boundary), *boundary.differences, *_further_shifts(boundary)]
        )
        lines = [f"### {sentence(_headline(found, boundary))}"]
        lines += [f"{sentence(each)}." for each in remarks]
        if said := _diagnosis(boundary):
            lines.append(
                f"**Cause:** {sentence(facts.labelled_cause(said))}. {sentence(said.advice)}"
            )
            lines += [syntax.fenced("\n".join(said.evidence))] if said.evidence else []
        if changes := "\n".join(_header_changes(boundary)):
            lines += ["What changed in the toolkit's headers:", syntax.fenced(changes, "diff")]
        sections.append("\n\n".join(lines))
    parts.append(
        syntax.section("", sections, len(sections), syntax.MOST_BYTES // 2, "\n\n").strip()
    )
    rows = [
        syntax.table_row(
            map(sentence, (_name(e), _detail(found, e), e.verdict, _outcome(found, e)))
        )
        for e in found.points
    ]
    head = "### Probes\n\n" + syntax.table_head([_axis(found), "", "Verdict", "Result"])
    parts.append(syntax.section(head, rows[:_MOST_ROWS], len(rows), syntax.MOST_BYTES // 4))
    parts.append(
        syntax.bullets("Notes", list(map(sentence, _notes(found))), syntax.MOST_BYTES // 8)
    )
    parts += ["### To repeat it", syntax.fenced(found.command, "sh")]
    return "\n\n".join(filter(None, parts)) + "\n"


def bisection_document(found: Bisection, markdown_file: str | None) -> dict[str, object]:
    first = found.boundaries[0] if found.boundaries else None
    return {
        "axis": found.axis,
        "metric": found.metric and found.metric.name,
        "last_good": first and first.before.value,
        "first_bad": first and first.after.value,
        "mended_by": first.before.value if first and first.runs_backwards else None,
        "boundaries": [
            {
                "from": each.before.value,
                "to": each.after.value,
                "untested": [point.value for point in each.untested],
                "diagnosis": asdict(said) if (said := _diagnosis(each)) else None,
                "declarations": list(map(asdict, each.declarations)),
                "differences": each.differences,
                "metrics": list(map(shift_fields, each.shifts)),
                "sass_diff": each.sass_diff and str(each.sass_diff),
            }
            for each in found.boundaries
        ],
        "probes": [
            {"value": each.value, "verdict": each.verdict, "title": each.title, **asdict(each.cell)}
            for each in found.points
            if each.cell
        ],
        "untested": [
            {"value": each.value, "reason": each.reason}
            for each in found.points
            if each.verdict == "untested"
        ],
        "held": found.held,
        "notes": found.notes,
        "folder": str(found.folder),
        "markdown": markdown_file,
        "exit_code": found.exit_code,
        "error": found.problem,
    }
