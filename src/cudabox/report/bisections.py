"""A bisection for the terminal, as Markdown for an issue, and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

from rich.text import Text

from cudabox.analysis.matrix.numbers import short_name
from cudabox.model.recipe import VERSION_AXES
from cudabox.model.record import CellRecord, Diagnosis
from cudabox.report import facts
from cudabox.report import markdown_syntax as syntax
from cudabox.report.explanation import print_failure
from cudabox.report.markdown_syntax import MOST_BYTES, fenced, paragraphs, short_prose
from cudabox.report.numbers import shift_fields, with_spread
from cudabox.report.terminal import Terminal, styled
from cudabox.report.text import at_most, counted
from cudabox.search.bisect.result import Bisection, Boundary, Point

_STYLES = {"good": "green", "bad": "red", "other-failure": "yellow", "untested": "dim"}
_MOST_ROWS = 60
_MOST_SHIFTS = 6
_MOST_UNTESTED = 8
_MOST_DECLARATIONS = 4


def _axis(found: Bisection) -> str:
    return {"cuda": "CUDA", "source": "commit"}.get(found.axis, found.axis)


def _name(point: Point) -> str:
    return point.value[:12]


def _in_full(found: Bisection, point: Point) -> str:
    return f"{_axis(found)} {_name(point)}" + (f" ({point.title})" if point.title else "")


def _title_or_release(found: Bisection, point: Point) -> str:
    """Return the commit's subject, or the release that the version stands for."""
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
    fails = "fails now and then" if cell.flaky else "fails"
    return f"{fails} at `{cell.failed_step}`: {facts.gist(cell)}"


def _numbers_of(found: Bisection, cell: CellRecord) -> str:
    """Word the probe's value of the number that the first boundary shifts, or else its highest."""
    assert found.metric is not None
    named = [each for each in cell.metrics if each.name == found.metric.name]
    followed = [each for each in named if each.kernel is None or found.metric.selects(each)]
    if found.boundaries:
        shifted = found.boundaries[0].shifts[0].after
        same = [each for each in followed if (each.key, each.step) == (shifted.key, shifted.step)]
        followed = same or followed
    metric = max(followed, key=lambda each: each.value)
    whose = f" of `{short_name(metric.kernel)}`" if metric.kernel else ""
    return f"{metric.name}{whose}: {with_spread(metric)}"


def _headline(found: Bisection, boundary: Boundary) -> str:
    before, after = boundary.before, boundary.after
    if boundary.shifts:
        return f"{_axis(found)} {_name(before)} -> {_name(after)}: {boundary.shifts[0].in_words()}"
    earlier, later = _sides(boundary).values()
    if later.verdict == "good":
        what = "it is mended" if boundary.runs_backwards else "it works again"
    else:
        what = "it breaks" if earlier.verdict == "good" else "it fails in another way"
    return f"{_axis(found)} {_name(earlier)} -> {_name(later)}: {what}"


def _sides(boundary: Boundary) -> dict[str, Point]:
    """Return the two sides of a boundary by their labels, the earlier one first."""
    if boundary.runs_backwards:
        return {"last bad": boundary.after, "mended by": boundary.before}
    return {"last good": boundary.before, "first bad": boundary.after}


def _remarks(boundary: Boundary) -> Iterator[tuple[str, str]]:
    """Yield what qualifies a boundary's headline, each with its label in a terminal."""
    if names := list(map(_name, boundary.untested)):
        listed = ", ".join(names) if len(names) <= _MOST_UNTESTED else f"{names[0]} to {names[-1]}"
        _, later = _sides(boundary).values()
        yield "range", f"{listed} could not be tested, so the change is there or at {_name(later)}"
    yield from (("beware", difference) for difference in boundary.differences)
    shifts = [shift.in_words() for shift in boundary.shifts]
    for words in at_most(shifts, _MOST_SHIFTS, "{} more get worse")[1:]:  # the headline has one
        yield "also", words


def _diagnosis(boundary: Boundary) -> Diagnosis | None:
    return boundary.after.cell.diagnosis if boundary.after.cell and not boundary.shifts else None


def _header_changes(boundary: Boundary) -> Iterator[str]:
    for change in boundary.declarations:
        yield f"@@ {change.name}" + (f" in {change.header}" if change.header != change.name else "")
        old, new = change.before, change.after
        if boundary.runs_backwards:
            old, new = new, old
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
    """Return the search's notes, its sources unless they are the axis, and what went unchecked."""
    probes = _probes(found)
    sources = [] if found.axis == "source" else facts.built_from(probes)
    unchecked = (f"not checked: {line}" for line in facts.not_checked(probes))
    return [*found.notes, *(f"built from {line}" for line in sources), *unchecked]


def print_bisection(terminal: Terminal, found: Bisection, markdown_file: str) -> None:
    terminal.say()
    details = [_title_or_release(found, point) for point in found.points]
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
    terminal.say(f"for an issue: {markdown_file}")
    if found.boundaries:
        _print_answer(terminal, found, found.boundaries[0])
    if found.problem:
        lead = "incomplete: " if found.boundaries else "no answer: "
        terminal.say(styled(lead, "bold red"), found.problem)


def _print_boundary(terminal: Terminal, found: Bisection, boundary: Boundary) -> None:
    terminal.heading(_headline(found, boundary))
    for label, remark in _remarks(boundary):
        terminal.prose_field(label, remark)
    terminal.field("SASS", str(boundary.sass_diff or ""))
    if (cell := boundary.after.cell) and _diagnosis(boundary):
        print_failure(terminal, cell)
        terminal.field("headers", *_header_changes(boundary))
        terminal.field("log", cell.failure.log if cell.failure else None)
        terminal.field("rerun", cell.rerun)


def _print_answer(terminal: Terminal, found: Bisection, boundary: Boundary) -> None:
    untested, doubt = boundary.untested, ""
    if len(untested) == 1:
        doubt = f", or the untested {_name(untested[0])}"
    elif untested:
        doubt = f", or one of {len(untested)} untested before it"
    for (label, point), end in zip(_sides(boundary).items(), ("", doubt), strict=True):
        style = f"bold {_STYLES[point.verdict]}"
        terminal.say(styled(f"{label}: ", style), _in_full(found, point), end)


def bisection_markdown(found: Bisection) -> str:
    title = found.problem or ""
    if found.boundaries:
        sides = _sides(found.boundaries[0]).items()
        title = ", ".join(f"{label} {_in_full(found, point)}" for label, point in sides)
    parts = [f"## {short_prose(found.recipe)}: {short_prose(title)}"]
    if found.problem and found.boundaries:
        parts.append(f"**The answer is incomplete:** {short_prose(found.problem)}")
    if found.held:
        parts.append(f"Held fixed: {short_prose(_held(found))}.")
    boundaries = [_boundary_markdown(found, each) for each in found.boundaries]
    probes = [
        (_name(point), _title_or_release(found, point), point.verdict, _outcome(found, point))
        for point in found.points
    ]
    rows = (syntax.table_row(map(short_prose, probe)) for probe in probes[:_MOST_ROWS])
    head = "### Probes\n\n" + syntax.table_head([_axis(found), "", "Verdict", "Result"])
    section = partial(syntax.section, complete_in=syntax.JSON_OUTPUT)
    notes = list(map(short_prose, _notes(found)))
    return paragraphs(
        *parts,
        section("", boundaries, len(boundaries), MOST_BYTES // 2, "\n\n").strip(),
        section(head, rows, len(probes), MOST_BYTES // 4),
        syntax.bullets("Notes", notes, MOST_BYTES // 8, complete_in=syntax.JSON_OUTPUT),
        "### To repeat it",
        fenced(found.command, "sh") + "\n",
    )


def _boundary_markdown(found: Bisection, boundary: Boundary) -> str:
    parts = [f"### {short_prose(_headline(found, boundary))}"]
    parts += [f"{short_prose(remark)}." for _, remark in _remarks(boundary)]
    if diagnosis := _diagnosis(boundary):
        cause = short_prose(facts.labelled_cause(diagnosis))
        parts.append(f"**Cause:** {cause}. {short_prose(diagnosis.advice)}")
        if diagnosis.evidence:
            parts.append(fenced("\n".join(diagnosis.evidence)))
    if changes := "\n".join(_header_changes(boundary)):
        parts += ["What changed in the toolkit's headers:", fenced(changes, "diff")]
    return paragraphs(*parts)


def bisection_document(found: Bisection, markdown_file: str) -> dict[str, object]:
    first = found.boundaries[0] if found.boundaries else None
    return {
        "axis": found.axis,
        "metric": found.metric and found.metric.name,
        "last_good": first and first.before.value,
        "first_bad": first and first.after.value,
        "mended_by": first.before.value if first and first.runs_backwards else None,
        "boundaries": [
            {
                "from": boundary.before.value,
                "to": boundary.after.value,
                "untested": [point.value for point in boundary.untested],
                "diagnosis": asdict(cause) if (cause := _diagnosis(boundary)) else None,
                "declarations": list(map(asdict, boundary.declarations)),
                "differences": boundary.differences,
                "metrics": list(map(shift_fields, boundary.shifts)),
                "sass_diff": boundary.sass_diff and str(boundary.sass_diff),
            }
            for boundary in found.boundaries
        ],
        "probes": [
            {"value": each.value, "verdict": each.verdict, "title": each.title, **asdict(each.cell)}
            for each in found.points
            if each.cell
        ],
        "untested": [
            {"value": point.value, "reason": point.reason}
            for point in found.points
            if point.verdict == "untested"
        ],
        "held": found.held,
        "notes": found.notes,
        "folder": str(found.folder),
        "markdown": markdown_file,
        "exit_code": found.exit_code,
        "error": found.problem,
    }
