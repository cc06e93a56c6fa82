"""`cudabox.run` and `cudabox.read_record`, which return the record of docs/results.md."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cudabox.api.calls import BuildOptions, Document, FileName, api_function
from cudabox.api.frontend import SILENT, Frontend
from cudabox.model.errors import CudaboxError, ExitCode, UsageError, suggest

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from cudabox.model.record import RunRecord
    from cudabox.runner.plan.request import Request

_PREVIEW_FORMATS = ("terminal", "json", "github")


@api_function
def run(
    recipe: FileName,
    *,
    shard: str | None = None,
    cover: str | None = None,
    dry_run: bool = False,
    format: str | None = None,
    max_shards: int | None = None,
    locked: bool = False,
    refresh: bool = False,
    retry_failed: bool = False,
    repeat: int = 1,
    fail_fast: bool = False,
    require_gpu: bool = False,
    report: Sequence[FileName] = (),
    bundle: FileName | None = None,
    with_base: bool = False,
    carry: Sequence[str] = (),
    on: str | None = None,
    _frontend: Frontend = SILENT,
    **options: "Unpack[BuildOptions]",
) -> Document:
    """Build and run a recipe's matrix, as `cudabox run` does. Failed cells are in the record."""
    from cudabox.runner.plan.request import Request

    if format is not None:
        _check_format(format, dry_run, shard)
    if max_shards is not None and format != "github":
        raise UsageError("it goes with --dry-run --format github", where="--max-shards")
    reports = checked_reports(report) if report else {}
    if bundle is None and (with_base or carry):
        raise UsageError("it goes with --bundle", where="--with-base" if with_base else "--carry")
    request = Request.from_options(
        recipe,
        shard=shard,
        cover=cover,
        dry_run=dry_run,
        locked=locked,
        refresh=refresh,
        retry_failed=retry_failed,
        repeat=repeat,
        fail_fast=fail_fast,
        require_gpu=require_gpu,
        on=on,
        **options,
    )
    if format == "github":
        return _job_matrix(request, max_shards, _frontend)
    if dry_run:
        from cudabox.commands.dry_run import preview
        from cudabox.report.preview import preview_document, print_preview

        with _frontend.open_recipe(request) as (_, work):
            planned = preview(work)
        _frontend.show(print_preview, planned)
        return preview_document(planned)
    if bundle is None:
        with _frontend.open_recipe(request) as (session, work):
            record = session.run(work).record
    else:
        from cudabox.bundle.pack import Order, check_order, run_and_pack

        order = Order(Path(bundle), with_base, carry)
        check_order(request, order)
        with _frontend.open_recipe(request, without_gpus=True) as (session, work):
            record = run_and_pack(session, work, order)
    return present(record, reports, _frontend)


@api_function
def read_record(path: FileName) -> Document:
    """Open a stored run, given its folder or its run.json, wherever it has been moved."""
    from cudabox.runner.results import run_folder

    return dict(json.loads(run_folder.to_json(run_folder.read_record(Path(path)), indent=None)))


def _check_format(name: str, dry_run: bool, shard: str | None) -> None:
    if not dry_run:
        hint = "for a run's results, use --json or --report FILE"
        raise UsageError("it goes with --dry-run", hint=hint, where="--format")
    if name not in _PREVIEW_FORMATS:
        hint = suggest(name, _PREVIEW_FORMATS)
        raise UsageError(f"`{name}` is not a format", hint=hint, where="--format")
    if name == "github" and shard is not None:
        hint = "--max-shards N limits their number"
        raise UsageError("--format github lists every shard", hint=hint, where="--shard")


def _job_matrix(request: "Request", max_shards: int | None, frontend: Frontend) -> Document:
    from cudabox.report.job_matrix import MOST_JOBS, job_matrix

    if max_shards is not None and not 1 <= max_shards <= MOST_JOBS:
        hint = f"GitHub takes 1 to {MOST_JOBS} jobs"
        raise UsageError(f"`{max_shards}` will not do", hint=hint, where="--max-shards")
    with frontend.open_recipe(request) as (_, work):
        work.require_known_cells()
    line = job_matrix(work.plan, work.task.request, max_shards or MOST_JOBS)
    frontend.show(lambda terminal: terminal.write(f"{line}\n"))
    return dict(json.loads(line))


def checked_reports(files: Sequence[FileName]) -> dict[Path, str]:
    """Return the format of each report, once it is known that its file can be written."""
    from cudabox.report.destinations import check_destination
    from cudabox.report.formats import REPORT_SUFFIXES, format_of

    reports = {file: format_of(file, REPORT_SUFFIXES) for file in map(Path, files)}
    for file in reports:
        check_destination(file)
    return reports


def present(record: "RunRecord", reports: Mapping[Path, str], frontend: Frontend) -> Document:
    """Show a run and write its reports. It is incomplete if one of them cannot be written."""
    from cudabox.report.summary import print_summary
    from cudabox.runner.results.run_folder import to_json

    # The formats are imported only when needed, since that takes time.
    def append_to(summary: Path) -> None:
        from cudabox.report.formats import append_step_summary

        append_step_summary(summary, record)

    frontend.show(print_summary, record, beside_json=True)
    final_record = record
    for file, name in reports.items():
        from cudabox.report.formats import RENDERERS, write

        try:
            write(file, RENDERERS[name](record))
        except CudaboxError as error:
            frontend.warn(error)
            if final_record.error is None:
                final_record = replace(record, exit_code=int(ExitCode.INCOMPLETE), error=str(error))
    frontend.add_to_step_summary(append_to)
    frontend.set_exit_code(final_record.exit_code or 0)
    return dict(json.loads(to_json(final_record, indent=None)))
