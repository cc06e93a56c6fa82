"""JUnit XML: a test case for each cell. Only a cell that passed is a passed test."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from cudabox.model.record import CellRecord, RunRecord
from cudabox.report import facts
from cudabox.report.grid import verdict
from cudabox.report.logs import Excerpt, excerpt
from cudabox.report.text import printable

_ROOM_FOR_A_LOG = 4000
_TAGS = {
    **dict.fromkeys(facts.SURPRISES, "failure"),
    **dict.fromkeys(("known", "built", "not-run"), "skipped"),
    "error": "error",
}

ReadLog = Callable[[str, Sequence[str], int], Excerpt | None]


def junit(record: RunRecord) -> str:
    tags = Counter(_TAGS.get(facts.standing(cell)) for cell in record.cells)
    tags["error"] += len(record.missing_shards)
    totals = {
        "name": printable(record.recipe.name),
        "tests": str(len(record.cells) + len(record.missing_shards)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": f"{record.seconds:.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, timestamp=printable(record.started))
    read_log = functools.cache(excerpt)
    suite.extend([_case(record, cell, read_log) for cell in record.cells])
    suite.extend([_missing_shard(record, name) for name in record.missing_shards])
    SubElement(suite, "system-out").text = _text(_overview(record))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _overview(record: RunRecord) -> Iterable[str]:
    yield f"{facts.conclusion(record)} ({facts.provenance(record)})"
    for finding in record.findings:
        yield ": ".join(filter(None, ("Finding", finding.text, facts.cause(finding.diagnosis))))
    yield from (f"Note: {note}" for note in facts.notes(record))
    yield from (f"Built from: {line}" for line in facts.built_from(record.cells))
    yield from (f"Not checked: {line}" for line in facts.not_checked(record.cells))


def _case(record: RunRecord, cell: CellRecord, read_log: ReadLog) -> Element:
    case = Element(
        "testcase",
        classname=printable(record.recipe.name),
        name=printable(cell.id),
        time=f"{sum(step.seconds for step in cell.steps):.3f}",
    )
    standing = facts.standing(cell)
    if tag := _TAGS.get(standing):
        headline = facts.STANDINGS[standing] if standing == "built" else verdict(cell).plain
        why = facts.explanation(cell).get("Known failure") if standing == "unexpected" else None
        message = ": ".join(filter(None, (headline, why or facts.gist(cell))))
        result = SubElement(case, tag, message=printable(message), type=standing)
        result.text = _text(_explanation(cell))
    SubElement(case, "system-out").text = _text(_output(cell, read_log))
    return case


def _missing_shard(record: RunRecord, name: str) -> Element:
    """Report a missing shard as an error, or CI would show the other shards as the whole run."""
    name = printable(f"shard {name}")
    case = Element("testcase", classname=printable(record.recipe.name), name=name, time="0.000")
    error = SubElement(case, "error", message=f"{name} is missing", type="missing-shard")
    error.text = printable(record.error or "")
    return case


def _explanation(cell: CellRecord) -> Iterable[str]:
    yield from (f"{label}: {text}" for label, text in facts.explanation(cell).items())
    yield from (f"Evidence: {line}" for line in facts.evidence(cell))
    yield f"Rerun: {cell.rerun}"


def _output(cell: CellRecord, read_log: ReadLog) -> Iterable[str]:
    yield from (f"Built from: {line}" for line in facts.built_from([cell]))
    yield from (f"Not checked: {sentence}" for sentence in cell.not_checked)
    yield from (f"Not tried: {line}" for line in facts.not_tried([cell]))
    if cell.toolchain:
        yield f"Toolchain: {facts.toolchain_in_words(cell.toolchain)}"
        yield from (f"Note: {note}" for note in facts.toolchain_notes(cell.toolchain))
    for step in cell.steps:
        yield f"Step {step.name}: {step.status}{' (cached)' if step.cached else ''}"
    yield from (f"Prediction: {line}" for line in facts.predictions(cell))
    if (failure := cell.failure) and failure.log:
        log = read_log(failure.log, facts.evidence(cell), _ROOM_FOR_A_LOG)
        yield f"Log: {failure.log}{'' if log else ' (missing)'}"
        if log:
            yield from str(log).split("\n")


def _text(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))
