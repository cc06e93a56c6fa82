"""`cudabox run`."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cudabox.cli import options
from cudabox.model.errors import CudaboxError, ExitCode

if TYPE_CHECKING:
    from cudabox.model.record import RunRecord


def run(
    recipe: options.RecipePath,
    cell: options.Cells = None,
    overrides: options.Overrides = None,
    allow: options.Allow = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the cells, shared steps and downloads.")
    ] = False,
    as_json: options.AsJson = False,
    engine: options.EngineName = None,
    toolkits: options.Toolkits = None,
    image: options.ImageTemplate = None,
    jobs: Annotated[
        str | None,
        Option("--jobs", "-j", metavar="N", help="Steps at a time. By default, one for each core."),
    ] = None,
    gpus: options.GpuList = None,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where each run gets its folder. By default, .cudabox/runs."),
    ] = None,
    offline: options.Offline = False,
    locked: options.Locked = False,
    no_cache: options.NoCache = False,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Run again the steps whose failure is cached.")
    ] = False,
    repeat: Annotated[
        int, Option(metavar="N", help="Run each cell N times, and compare results and artifacts.")
    ] = 1,
    fail_fast: Annotated[
        bool, Option("--fail-fast", help="Stop at the first unexpected result.")
    ] = False,
    require_gpu: Annotated[
        bool, Option("--require-gpu", help="Exit with 3 if a GPU step finds no GPU.")
    ] = False,
    report: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Write a report: .xml (JUnit), .md or .html. Repeat for more."),
    ] = None,
) -> int:
    """Build and run a recipe's matrix, and report which cells succeed.

    Exits with 0 if all went as expected, 1 on an unexpected result, 2 on a wrong recipe or usage,
    3 if the answer is incomplete, and 130 when interrupted.
    """
    from cudabox.report.console import console_for
    from cudabox.report.formats import REPORT_SUFFIXES, check_destination, format_of
    from cudabox.report.preview import preview_document, print_preview
    from cudabox.report.progress import watch
    from cudabox.report.summary import print_summary
    from cudabox.runner.request import Request
    from cudabox.runner.run import Preview, execute, preview
    from cudabox.runner.run_folder import to_json
    from cudabox.runner.workload import open_workload

    reports = {file: format_of(file, REPORT_SUFFIXES) for file in report or ()}
    for file in reports:
        check_destination(file)
    flags = options.settings_flags(
        engine=engine,
        toolkits=toolkits,
        image=image,
        jobs=jobs,
        gpus=gpus,
        out=out,
        offline=offline,
    )
    request = Request(
        recipe,
        cell or (),
        overrides or (),
        allow or (),
        flags,
        no_cache,
        retry_failed,
        fail_fast,
        require_gpu,
        locked,
        repeat,
    )
    stop = options.stop_on_signals()
    with watch(sys.stderr) as observer, open_workload(request, observer, stop) as work:
        result = preview(work) if dry_run else execute(work)
    if isinstance(result, Preview):
        if as_json:
            print(json.dumps(preview_document(result), indent=2))
        else:
            print_preview(console_for(sys.stdout), result)
        return 0
    print_summary(console_for(sys.stderr if as_json else sys.stdout), result)
    result = _write_reports(result, reports)
    if as_json:
        print(to_json(result), end="")
    return result.exit_code or 0


def _write_reports(record: "RunRecord", reports: Mapping[Path, str]) -> "RunRecord":
    """The record, marked as incomplete if a report that was asked for could not be written."""
    from cudabox.report.console import console_for, say
    from cudabox.report.formats import RENDERERS, append_step_summary, write

    console, marked = console_for(sys.stderr), record
    for file, name in reports.items():
        try:
            write(file, RENDERERS[name](record))
        except CudaboxError as error:
            say(console, f"cudabox: {error}")
            if marked.error is None:
                marked = replace(record, exit_code=int(ExitCode.INCOMPLETE), error=str(error))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            append_step_summary(Path(summary), record)
        except CudaboxError as error:  # nobody asked for it, so it fails no job
            say(console, f"cudabox: {error}")
    return marked
