"""Prints a run's summary in the terminal: the grid, each failure with its log, and the totals."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from cudabox.analysis.matrix.findings import outcome_of
from cudabox.model.record import CellRecord, RunRecord
from cudabox.report import facts
from cudabox.report.explanation import print_failure
from cudabox.report.grid import grid, verdict
from cudabox.report.numbers import kernels_in_words, print_numbers, tables_of
from cudabox.report.terminal import Terminal, styled
from cudabox.report.text import counted, duration, grouped, in_bytes, the_rest

_MOST_FINDINGS = 20
_KINDS_THAT_FIX_MENDS = ("toolkit", "architecture", "host-compiler", "compile-flags", "link-flags")
_FIX_COMMAND = r"cudabox fix \1 --patch fix.patch"


def print_summary(terminal: Terminal, record: RunRecord) -> None:
    cells = record.cells
    if cells:
        terminal.lines(["", *grid(cells, terminal)])
    for sentence in facts.not_checked(cells):
        terminal.prose(styled("not checked: ", "yellow"), sentence)
    for table in tables_of(cells):
        print_numbers(terminal, table)
    _print_findings(terminal, record)
    alike = grouped(
        ((outcome_of(cell), cell.expected, cell.known_failure, verdict(cell).plain), cell)
        for cell in cells
        if cell.status == "failed"
    )
    for group in sorted(alike.values(), key=lambda group: not group[0].expected):  # known first
        _print_failed_cells(terminal, group, cells)
    now_passing = grouped((c.known_failure, c) for c in cells if facts.standing(c) == "unexpected")
    for known, group in now_passing.items():
        which = facts.which(group, cells)
        terminal.heading("a known failure did not happen", f": {which}", "bold red")
        terminal.field("known", known)
        terminal.field("remedy", "take it out of the recipe's `known-failures`")
    for reason, group in grouped((c.reason, c) for c in cells if c.status == "error").items():
        terminal.heading("could not be tried", f": {facts.which(group, cells)}", "magenta")
        terminal.field("reason", reason)
    if facts.is_faulty_merge(record):
        terminal.heading("incomplete", f": {record.error}", "magenta")
    _print_predictions(terminal, cells)
    terminal.say()
    _print_totals(terminal, record)


def _print_findings(terminal: Terminal, record: RunRecord) -> None:
    """Print all findings if several cells ran and some failed, and else only those on metrics."""
    findings = list(record.findings)
    if len(record.cells) < 2 or not any(each.outcome in ("failed", "flaky") for each in findings):
        findings = [each for each in findings if each.outcome == "metric"]
    if findings:
        terminal.say()
    for finding in findings[:_MOST_FINDINGS]:
        diagnosis = finding.diagnosis
        cause = f": {facts.worded_cause(diagnosis)}" if diagnosis and diagnosis.rule else ""
        terminal.prose("* ", styled(finding.text, "bold"), cause)
    if more := the_rest(findings, _MOST_FINDINGS, "and {} more in the record"):
        terminal.prose("* ", more)


def _print_failed_cells(
    terminal: Terminal, group: Sequence[CellRecord], cells: Sequence[CellRecord]
) -> None:
    """Print the first of a group of cells that fail alike."""
    cell, diagnosis = group[0], group[0].diagnosis
    terminal.say()
    terminal.say(verdict(cell), f": {facts.which(group, cells)}")
    error_says_all = diagnosis is not None and diagnosis.rule in ("timeout", "check")
    print_failure(terminal, cell, with_cause=not error_says_all)
    if all(each.toolchain and each.toolchain.clash for each in group):
        terminal.field("note", "with this toolchain, nvcc does not build even an empty kernel")
    explained = facts.explanation(cell)
    terminal.field("in turn", explained.get("In turn"))
    is_unexpected = facts.standing(cell) == "failed"
    terminal.field("known", explained.get("Known failure") if is_unexpected else cell.known_failure)
    steps = [each.failure for each in group if each.failure]
    cached = ", cached" if all(step.cached for step in steps) else ""
    others = the_rest({step.log for step in steps}, 1, "; {} more beside it")
    terminal.field("log", f"{steps[0].log} ({steps[0].reason}{cached}{others})")
    terminal.field("rerun", cell.rerun)
    if not cell.expected and diagnosis and diagnosis.kind in _KINDS_THAT_FIX_MENDS:
        # `fix` takes the options of `run`. Drop --cell, so that it proves its patch on every cell.
        fix = re.sub(r"^cudabox run (.*) --cell .*", _FIX_COMMAND, cell.rerun)
        terminal.field("fix", fix if fix != cell.rerun else None)


def _print_predictions(terminal: Terminal, cells: Sequence[CellRecord]) -> None:
    predictions = grouped((p, cell) for cell in cells for p in dict.fromkeys(cell.predictions))
    if predictions:
        terminal.heading("predicted from the artifacts, not run")
    for target, for_target in grouped((each.target, each) for each in predictions).items():
        for each in (each for each in for_target if each.verdict != "runs"):
            would = f"{each.artifact} {'would' if each.verdict == 'fails' else 'may'} fail"
            where = facts.which(predictions[each], cells)
            terminal.say(f"  {target}: ", styled(would, "yellow"), f" in {where}: {each.reason}")
        verdicts = [{p.verdict for p in cell.predictions if p.target == target} for cell in cells]
        if count := verdicts.count({"runs"}):
            terminal.say(f"  {target}: would run in {counted(count, 'cell')}")


def _print_totals(terminal: Terminal, record: RunRecord) -> None:
    cells = record.cells
    for reason, group in grouped((c.reason, c) for c in cells if c.status == "built").items():
        names = (f"`{s.name}`" for cell in group for s in cell.steps if s.status == "not-run")
        what = f"{', '.join(dict.fromkeys(names))} did not run in {counted(len(group), 'cell')}"
        terminal.say(styled("built, not passed", "cyan"), f": {what}, because {reason}")
    terminal.lines(facts.gpus(cells), "GPU: ")
    terminal.lines(facts.built_from(cells), "built from: ")
    terminal.lines(_toolchain_lines(cells))
    toolchain_notes = (note for cell in cells if cell.toolchain for note in cell.toolchain.notes)
    terminal.notes(dict.fromkeys([*facts.remarks(record), *toolchain_notes]))
    if kernels := kernels_in_words(cells):
        terminal.say(f"numbers: {kernels}")
    steps = [step for cell in cells for each in facts.steps_of_attempts(cell) for step in each]
    if files := {each.path for step in steps for each in step.artifacts}:
        folder = os.path.join(os.path.dirname(record.path), "artifacts")
        terminal.say(f"artifacts: {counted(len(files), 'file')} in {folder}")
    _print_reproducibility(terminal, cells)
    if record.bundle:
        terminal.say(f"bundle: {record.bundle.path} ({in_bytes(record.bundle.size)})")
    if record.lock:
        terminal.say(f"lock: {record.lock}")
    is_cached = {step.log: step.cached for step in steps if step.log}  # a shared step has one log
    cached = sum(is_cached.values())
    ran = len(is_cached) - cached
    terminal.say(f"steps: {ran} run, {cached} cached, in {duration(record.seconds)}")
    terminal.say(f"record: {record.path}")
    terminal.say(styled(_last_line(record), "bold"))


def _toolchain_lines(cells: Sequence[CellRecord]) -> Iterator[str]:
    toolchains = dict.fromkeys(cell.toolchain for cell in cells if cell.toolchain)
    toolkits_by_compiler = grouped(((each.compiler, each.os), each.cuda) for each in toolchains)
    compilers_by_toolkits = grouped(  # compilers that had the same toolkits share a line
        ((", ".join(dict.fromkeys(versions)), system), compiler)
        for (compiler, system), versions in toolkits_by_compiler.items()
    )
    for (cuda, system), compilers in compilers_by_toolkits.items():
        yield f"toolchains: CUDA {cuda} with {', '.join(compilers)} on {system}"
    tools = [each.tools for each in toolchains if each.tools]
    supplies = {
        "libraries": [name for each in toolchains for name in each.libraries],
        "images": [each.image for each in toolchains if each.image],
        "tools": sorted(name for names in tools for name in names.split(" + ")),
    }
    for label, names in supplies.items():
        if names:
            yield f"{label}: {', '.join(dict.fromkeys(names))}"


def _print_reproducibility(terminal: Terminal, cells: Sequence[CellRecord]) -> None:
    unsteady = facts.unsteady_artifacts(cells)
    for each, group in unsteady.items():
        differs = f"{each.name} of `{each.step}` differs in {facts.which(group, cells)}"
        terminal.say(styled("not reproducible", "yellow"), f": {differs}")
    if not unsteady and any(cell.artifacts for cell in cells):
        same = "every artifact came out bit for bit the same"
        terminal.say(styled("reproducible", "green"), f": {same}")


def _last_line(record: RunRecord) -> str:
    cells = record.cells
    tally = ", ".join(f"{n} {status}" for status, n in Counter(c.status for c in cells).items())
    total = f"{counted(len(cells), 'cell')}: {tally}" if cells else "no cells"
    flaky = sum(bool(cell.flaky) for cell in cells)
    unexpected = sum(cell.expected is False for cell in cells) - flaky
    surprises = [f"{n} {what}" for n, what in ((unexpected, "unexpected"), (flaky, "flaky")) if n]
    return f"{total}; {facts.concluded(record, surprises)}"
