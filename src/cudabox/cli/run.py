"""`cudabox run`."""

import json
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from cudabox.model.progress import Stop


def run(
    recipe: Annotated[Path, Argument(metavar="RECIPE", help="The recipe's YAML file.")],
    cell: Annotated[
        list[str] | None,
        Option(metavar="AXIS=VALUE,...", help="Run only the cells that match. Repeat for more."),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="AXIS=VALUE", help="Replace or add an axis. Repeat for more values."
        ),
    ] = None,
    allow: Annotated[
        list[str] | None,
        Option(metavar="WHAT", help="Grant the recipe network, profiling, path, image or host."),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the cells, shared steps and downloads.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON document.")] = False,
    engine: Annotated[
        str | None,
        Option(metavar="NAME", help="docker (the default where a daemon answers) or bubblewrap."),
    ] = None,
    toolkits: Annotated[
        str | None, Option(metavar="SOURCE", help="slim (the default) or host.")
    ] = None,
    jobs: Annotated[
        str | None,
        Option("--jobs", "-j", metavar="N", help="Steps at a time. By default, one for each core."),
    ] = None,
    gpus: Annotated[
        str | None, Option(metavar="LIST", help="all, none, or the numbers or UUIDs of GPUs.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where each run gets its folder. By default, .cudabox/runs."),
    ] = None,
    offline: Annotated[bool, Option("--offline", help="Download nothing.")] = False,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Run every step again. Toolchains stay.")
    ] = False,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Run again the steps whose failure is cached.")
    ] = False,
    fail_fast: Annotated[
        bool, Option("--fail-fast", help="Stop at the first unexpected result.")
    ] = False,
    require_gpu: Annotated[
        bool, Option("--require-gpu", help="Exit with 3 if a GPU step finds no GPU.")
    ] = False,
) -> int:
    """Build and run a recipe's matrix, and report which cells succeed.

    Exits with 0 if all went as expected, 1 on an unexpected result, 2 on a wrong recipe or usage,
    3 if the answer is incomplete, and 130 when interrupted.
    """
    from cudabox.report.console import console_for
    from cudabox.report.preview import preview_document, print_preview
    from cudabox.report.progress import watch
    from cudabox.report.summary import print_summary
    from cudabox.runner.request import Request
    from cudabox.runner.run import Preview, start
    from cudabox.runner.run_folder import to_json

    flags = {"engine": engine, "toolkits": toolkits, "jobs": jobs, "gpus": gpus, "out": out}
    request = Request(
        recipe,
        cell or (),
        overrides or (),
        allow or (),
        flags | {"offline": offline or None},
        no_cache,
        retry_failed,
        fail_fast,
        require_gpu,
    )
    with watch(sys.stderr) as observer, start(request, observer, stop_on_signals()) as started:
        result = started.preview() if dry_run else started.execute()
    if isinstance(result, Preview):
        if as_json:
            print(json.dumps(preview_document(result), indent=2))
        else:
            print_preview(console_for(sys.stdout), result)
        return 0
    print_summary(console_for(sys.stderr if as_json else sys.stdout), result)
    if as_json:
        print(to_json(result), end="")
    return result.exit_code or 0


def stop_on_signals() -> "Stop":
    from cudabox.model.progress import Stop

    stop = Stop()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, lambda *_: stop.interrupt())
    return stop
