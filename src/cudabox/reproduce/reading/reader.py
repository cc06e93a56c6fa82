"""Read a bug report for `cudabox repro`, whether it is free text or a `cudabox capture` file."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import IO

from cudabox.analysis.diagnosis.diagnose import matches
from cudabox.analysis.diagnosis.remedies import Remedy
from cudabox.analysis.diagnosis.rules import Rule
from cudabox.analysis.diagnosis.traits import Trait
from cudabox.analysis.diagnosis.witness import Witness
from cudabox.logs.log import Log, decoded
from cudabox.logs.tool_output import CCBIN, NVCC_PATH
from cudabox.model.errors import UsageError
from cudabox.model.recipe import COMPILER_AXES
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.capture.file import is_capture, read_capture
from cudabox.reproduce.failures import Error, known_errors, unexplained
from cudabox.reproduce.reading.build_output import log_of, read_build_output
from cudabox.reproduce.reading.captured import from_capture
from cudabox.reproduce.reading.free_text import read_free_text

_MOST_BYTES = 32 << 20


def read_report(
    stream: IO[bytes], where: str, rules: Sequence[Rule], error_line: int | None = None
) -> BugReport:
    """Parse a report. `where` names it in errors, and `error_line` is the value of --line."""
    content = stream.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise UsageError("this is too long for a report", hint="cut it down", where=where)
    text = decoded(content)
    if "\0" in text:
        hint = "give the report's text, or the file that `cudabox capture` wrote"
        raise UsageError("this is not text", hint=hint, where=where)
    log = Log(io.BytesIO(content))
    if not log.lines:
        raise UsageError("the report is empty", where=where)
    if is_capture(text):
        report = from_capture(read_capture(text, where), text, rules)
    else:
        report = read_free_text(log, rules)
    if error_line is not None:
        report = _with_error_at(error_line, report, log, rules)
    return _without_missing_compiler(replace(report, remedies=_remedies(report, rules)))


def with_later_error(report: BugReport, error: Error, rules: Sequence[Rule]) -> BugReport | None:
    """Return the report with `error` as the one to reproduce, or None if it does not show it."""
    log = log_of(() if report.is_error_chosen else report.lines)
    shown = next(filter(error.is_same, known_errors(log, rules)), None)
    if shown is None or not shown.line or (report.error and shown.is_same(report.error)):
        return None
    later = _with_error_at(shown.line, replace(report, errors=(shown,)), log, rules)
    return replace(later, remedies=_remedies(later, rules))


def _remedies(report: BugReport, rules: Sequence[Rule]) -> tuple[Remedy, ...]:
    """Return the error's remedies, diagnosed without the reported versions so as to be general."""
    error = report.error
    if error is None:
        return ()
    mark = "error: " if error.diagnosis.phase == "compile" and "error" not in error.text else ""
    log = Log(io.BytesIO(f"{mark}{error.text}\n{report.output.code}".encode()))
    found = (e for e in matches(log, rules, Witness()) if e.diagnosis.rule == error.diagnosis.rule)
    return next((each.remedies for each in found), ())


def _without_missing_compiler(report: BugReport) -> BugReport:
    """Drop the facts that come from the path of a compiler which the error says is missing."""
    error, toolkit = report.error, report.toolkit
    origins = {Trait.NAMES_THE_NVCC: NVCC_PATH, Trait.LACKS_HOST_COMPILER: CCBIN}
    bad_origin = next((origins[trait] for trait in origins if report.error_has(trait)), None)
    named = re.findall(r"[c+g]-(\d+)", error.text) if error and bad_origin else []
    facts = tuple(
        each
        for each in report.facts
        if each.origin != bad_origin and not (each.topic in COMPILER_AXES and each.value in named)
    )
    if error and toolkit and bad_origin == NVCC_PATH and not report.is_capture:
        roots = tuple(root for root in toolkit.roots if f"{root}/" not in error.text)
        toolkit = replace(toolkit, roots=roots)
    return replace(report, facts=facts, toolkit=toolkit)


def _with_error_at(number: int, report: BugReport, log: Log, rules: Sequence[Rule]) -> BugReport:
    lines = [line for line in log.lines if line.number == number]
    if not lines:
        raise UsageError(f"the report has no text on line {number}", where="--line")
    known = [*report.errors, *known_errors(log, rules)]
    chosen = next((each for each in known if each.line == number), None)
    if chosen is None:
        text = lines[0].text.strip()
        chosen = unexplained(replace(lines[0], text=text.lstrip("| ") or text), log)
    errors = (chosen, *(each for each in report.errors if each != chosen))
    output = read_build_output(log.lines, number)
    return replace(report, errors=errors, output=output, is_error_chosen=True)
