"""Reports the result of `cudabox bisect` in the terminal, as Markdown for an issue, and as JSON.

A point is a version or commit. A boundary is a pair of neighbouring points whose results differ,
and its shifts are the metrics that get worse there. It runs backwards if --good is the later end.
"""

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


def _axis_title(bisection: Bisection) -> str:
    return {"cuda": "CUDA", "source": "commit"}.get(bisection.axis, bisection.axis)


def _name(point: Point) -> str:
    return point.value[:12]


def _full_name(bisection: Bisection, point: Point) -> str:
    return f"{_axis_title(bisection)} {_name(point)}" + (f" ({point.title})" if point.title else "")


def _title_or_release(bisection: Bisection, point: Point) -> str:
    """Return the commit's subject, or the release that the version stands for."""
    toolchain = point.cell.toolchain if point.cell else None
    if point.title or toolchain is None or bisection.axis not in VERSION_AXES:
        return (point.title or "")[:50]
    release = toolchain.cuda if bisection.axis == "cuda" else toolchain.compiler.split()[-1]
    return release if release != point.value else ""


def _outcome(bisection: Bisection, point: Point) -> str:
    cell = point.cell
    if cell is None or point.verdict == "untested":
        return point.reason or ""
    if bisection.metric:
        return _metric_value(bisection, cell)
    if cell.status != "failed":
        outcome = "builds" if cell.status == "built" else "passes"
        return f"{outcome} (partly checked)" if cell.not_checked else outcome
    fails = "fails now and then" if cell.flaky else "fails"
    return f"{fails} at `{cell.failed_step}`: {facts.gist(cell)}"


def _metric_value(bisection: Bisection, cell: CellRecord) -> str:
    """Word the cell's value of the bisected metric: the one that shifts, or else the highest."""
    assert bisection.metric is not None
    named = [each for each in cell.metrics if each.name == bisection.metric.name]
    selected = [each for each in named if each.kernel is None or bisection.metric.selects(each)]
    if bisection.boundaries:
        shifted = bisection.boundaries[0].shifts[0].after
        same = [each for each in selected if (each.key, each.step) == (shifted.key, shifted.step)]
        selected = same or selected
    metric = max(selected, key=lambda each: each.value)
    whose = f" of `{short_name(metric.kernel)}`" if metric.kernel else ""
    return f"{metric.name}{whose}: {with_spread(metric)}"


def _headline(bisection: Bisection, boundary: Boundary) -> str:
    earlier, later = _sides(boundary).values()
    if boundary.shifts:
        earlier, later = boundary.before, boundary.after
        what = boundary.shifts[0].in_words()
    elif later.verdict == "good":
        what = "it is mended" if boundary.runs_backwards else "it works again"
    else:
        what = "it breaks" if earlier.verdict == "good" else "it fails in another way"
    return f"{_axis_title(bisection)} {_name(earlier)} -> {_name(later)}: {what}"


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


def _fixed_axes(bisection: Bisection) -> str:
    return ", ".join(
        text if name in ("compiler", "os") else f"{name}={text}"
        for name, text in bisection.held.items()
    )


def _probes(bisection: Bisection) -> list[CellRecord]:
    return [point.cell for point in bisection.points if point.cell]


def _notes(bisection: Bisection) -> list[str]:
    """Return the search's notes, its sources unless they are the axis, and what went unchecked."""
    probes = _probes(bisection)
    sources = [] if bisection.axis == "source" else facts.built_from(probes)
    unchecked = (f"not checked: {line}" for line in facts.not_checked(probes))
    return [*bisection.notes, *(f"built from {line}" for line in sources), *unchecked]


def print_bisection(terminal: Terminal, bisection: Bisection, markdown_file: str) -> None:
    terminal.say()
    details = [_title_or_release(bisection, point) for point in bisection.points]
    widest = max((len(_name(point)) for point in bisection.points), default=0)
    for point, detail in zip(bisection.points, details, strict=True):
        label = f"{_name(point):<{widest}}  {detail:<{max(map(len, details))}}"
        verdict = styled(f"{point.verdict.partition('-')[0]:<9}", _STYLES[point.verdict])
        terminal.prose(Text.assemble(styled(f"{label}  "), verdict), _outcome(bisection, point))
    for boundary in bisection.boundaries:
        _print_boundary(terminal, bisection, boundary)
    terminal.say()
    if bisection.held:
        terminal.say(f"held fixed: {_fixed_axes(bisection)}")
    for note in _notes(bisection):
        terminal.prose("note: ", note)
    probes = _probes(bisection)
    cached = sum(
        all(step.cached for step in cell.steps if step.log)
        for cell in probes
        if cell.status != "error"
    )
    terminal.say(f"{counted(len(probes), 'probe')}, {cached} from the cache, in {bisection.folder}")
    terminal.say(f"for an issue: {markdown_file}")
    if bisection.boundaries:
        _print_answer(terminal, bisection, bisection.boundaries[0])
    if bisection.problem:
        lead = "incomplete: " if bisection.boundaries else "no answer: "
        terminal.say(styled(lead, "bold red"), bisection.problem)


def _print_boundary(terminal: Terminal, bisection: Bisection, boundary: Boundary) -> None:
    terminal.heading(_headline(bisection, boundary))
    for label, remark in _remarks(boundary):
        terminal.prose_field(label, remark)
    terminal.field("SASS", str(boundary.sass_diff or ""))
    if (cell := boundary.after.cell) and _diagnosis(boundary):
        print_failure(terminal, cell)
        terminal.field("headers", *_header_changes(boundary))
        terminal.field("log", cell.failure.log if cell.failure else None)
        terminal.field("rerun", cell.rerun)


def _print_answer(terminal: Terminal, bisection: Bisection, boundary: Boundary) -> None:
    untested, doubt = boundary.untested, ""
    if len(untested) == 1:
        doubt = f", or the untested {_name(untested[0])}"
    elif untested:
        doubt = f", or one of {len(untested)} untested before it"
    suffixes = ("", doubt)  # for the earlier and the later side
    for (label, point), end in zip(_sides(boundary).items(), suffixes, strict=True):
        lead = styled(f"{label}: ", f"bold {_STYLES[point.verdict]}")
        terminal.say(lead, _full_name(bisection, point), end)


def bisection_markdown(bisection: Bisection) -> str:
    title = bisection.problem or ""
    if bisection.boundaries:
        sides = _sides(bisection.boundaries[0]).items()
        title = ", ".join(f"{label} {_full_name(bisection, point)}" for label, point in sides)
    parts = [f"## {short_prose(bisection.recipe)}: {short_prose(title)}"]
    if bisection.problem and bisection.boundaries:
        parts.append(f"**The answer is incomplete:** {short_prose(bisection.problem)}")
    if bisection.held:
        parts.append(f"Held fixed: {short_prose(_fixed_axes(bisection))}.")
    boundaries = [_boundary_markdown(bisection, each) for each in bisection.boundaries]
    probes = [
        (_name(each), _title_or_release(bisection, each), each.verdict, _outcome(bisection, each))
        for each in bisection.points
    ]
    rows = (syntax.table_row(map(short_prose, probe)) for probe in probes[:_MOST_ROWS])
    head = "### Probes\n\n" + syntax.table_head([_axis_title(bisection), "", "Verdict", "Result"])
    section = partial(syntax.section, complete_in=syntax.JSON_OUTPUT)
    notes = list(map(short_prose, _notes(bisection)))
    return paragraphs(
        *parts,
        section("", boundaries, len(boundaries), MOST_BYTES // 2, "\n\n").strip(),
        section(head, rows, len(probes), MOST_BYTES // 4),
        syntax.bullets("Notes", notes, MOST_BYTES // 8, complete_in=syntax.JSON_OUTPUT),
        "### To repeat it",
        fenced(bisection.command, "sh") + "\n",
    )


def _boundary_markdown(bisection: Bisection, boundary: Boundary) -> str:
    parts = [f"### {short_prose(_headline(bisection, boundary))}"]
    parts += [f"{short_prose(remark)}." for _, remark in _remarks(boundary)]
    if diagnosis := _diagnosis(boundary):
        cause = short_prose(facts.labelled_cause(diagnosis))
        parts.append(f"**Cause:** {cause}. {short_prose(diagnosis.advice)}")
        if diagnosis.evidence:
            parts.append(fenced("\n".join(diagnosis.evidence)))
    if changes := "\n".join(_header_changes(boundary)):
        parts += ["What changed in the toolkit's headers:", fenced(changes, "diff")]
    return paragraphs(*parts)


def bisection_document(bisection: Bisection, markdown_file: str) -> dict[str, object]:
    first = bisection.boundaries[0] if bisection.boundaries else None
    return {
        "axis": bisection.axis,
        "metric": bisection.metric and bisection.metric.name,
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
            for boundary in bisection.boundaries
        ],
        "probes": [
            {"value": each.value, "verdict": each.verdict, "title": each.title, **asdict(each.cell)}
            for each in bisection.points
            if each.cell
        ],
        "untested": [
            {"value": point.value, "reason": point.reason}
            for point in bisection.points
            if point.verdict == "untested"
        ],
        "held": bisection.held,
        "notes": bisection.notes,
        "folder": str(bisection.folder),
        "markdown": markdown_file,
        "exit_code": bisection.exit_code,
        "error": bisection.problem,
    }
