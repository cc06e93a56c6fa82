"""`cudabox report`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Argument, Option

from cudabox.cli.invocation import Invocation
from cudabox.cli.options import shared, takes
from cudabox.cli.streams import without_ci_commands
from cudabox.model.errors import CudaboxError, ExitCode, UsageError, suggest

if TYPE_CHECKING:
    from cudabox.model.record import RunRecord


@takes(
    runs=Argument(metavar="RUN...", help="A run's folder, its run.json, or a folder of runs."),
    format_name=Option(
        "--format",
        metavar="NAME",
        help="terminal, markdown, junit, html, json, svg or table. By default, by the "
        "output's suffix.",
    ),
    output=Option("--output", "-o", metavar="FILE", help="Write to this file."),
    compare=Option("--compare", help="Show what changed from the first of two runs to the other."),
    threshold=Option(
        metavar="PERCENT", help="With --compare: exit with 1 if a number got worse by more."
    ),
    **shared("as_json"),
)
def report(
    invocation: Invocation,
    runs: list[Path],
    format_name: str | None = None,
    output: Path | None = None,
    compare: bool = False,
    threshold: str | None = None,
) -> int:
    """Show a stored run, merge several, or compare two.

    In a merge, a run that is named later wins. Exits as a run of these cells would: with 0, 1 or 3,
    and with 3 if a shard is missing or the runs are of different sources. With --compare, exits
    with 1 if a cell fails anew or for another cause, or an added one fails unexpectedly, or a
    number is past --threshold, and with 3 if a cell is not tried or a number may be past it.
    """
    from cudabox.analysis.matrix import changes
    from cudabox.analysis.matrix.numbers import parse_threshold
    from cudabox.model.wording import MIXED_SOURCES
    from cudabox.report import comparison, formats
    from cudabox.report.destinations import check_destination
    from cudabox.runner.results.merge import merge
    from cudabox.runner.results.stored_runs import open_runs

    if invocation.as_json and format_name not in (None, "json"):
        raise UsageError(f"--json contradicts --format {format_name}")
    name = "json" if invocation.as_json else format_name
    if name is None:
        name = formats.format_of(output, formats.ALL_SUFFIXES) if output else "terminal"
    if name not in formats.RENDERERS:
        hint = suggest(name, formats.RENDERERS)
        raise UsageError(f"`{name}` is not a format", hint=hint, where="--format")
    if threshold is not None and not compare:
        raise UsageError("it goes with --compare", where="--threshold")
    fraction = None if threshold is None else parse_threshold(threshold)
    if compare and len(runs) != 2:
        raise UsageError(f"it takes two runs, not {len(runs)}", where="--compare")
    if compare and name not in formats.CHANGE_RENDERERS:
        hint = "choose from " + ", ".join(formats.CHANGE_RENDERERS)
        raise UsageError(f"it cannot be written as {name}", hint=hint, where="--compare")
    groups = list(map(open_runs, runs))
    records = [record for group in groups for record in group]
    if output:
        check_destination(output)
        if os.path.exists(output) and any(output.samefile(each.path) for each in records):
            raise UsageError("this is one of the runs", hint="name another file", where=str(output))

    to_terminal = name == "terminal" and not output
    if compare:
        before, after = map(merge, groups)
        _require_the_same_shards(before, after, runs[1])
        for path, side in zip(runs, (before, after), strict=True):
            if side.error and MIXED_SOURCES in side.error:
                raise CudaboxError(side.error, where=str(path))
        changed = changes.compare(before, after, fraction)
        if to_terminal:
            invocation.show(comparison.print_changes, changed)
        else:
            _write_or_print(formats.CHANGE_RENDERERS[name](changed), output)
        return changed.exit_code
    record = merge(records)
    if to_terminal:
        invocation.show(formats.print_run, record)
    else:
        _write_or_print(formats.RENDERERS[name](record), output)
    # An interrupted run is incomplete. 130 would say that this command was interrupted.
    is_complete = record.exit_code in (ExitCode.AS_EXPECTED, ExitCode.UNEXPECTED)
    return (record.exit_code or 0) if is_complete else ExitCode.INCOMPLETE


def _require_the_same_shards(before: "RunRecord", after: "RunRecord", path: Path) -> None:
    """Raise if the later run lost a shard, whose cells would look like ones that were removed."""
    if set(after.missing_shards) - set(before.missing_shards):
        raise CudaboxError(after.error or "a shard is missing", where=str(path))


def _write_or_print(text: str, output: Path | None) -> None:
    from cudabox.report.formats import write

    if output:
        write(output, text)
    else:  # these formats are UTF-8, whatever the locale
        sys.stdout.buffer.write(without_ci_commands(text).encode())
