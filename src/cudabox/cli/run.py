"""`cudabox run`."""

from typer import Option

import cudabox
from cudabox.cli.invocation import Invocation
from cudabox.cli.options import shared, takes
from cudabox.model.errors import UsageError


@takes(
    cudabox.run,
    **shared("recipe cells set allow"),
    shard=Option(metavar="I/N", help="Only the Ith of N parts, which are cut by whole toolchains."),
    cover=Option(metavar="pairs", help="Only a few cells, in which every pair of values meets."),
    dry_run=Option("--dry-run", help="List the cells, shared steps and downloads."),
    format=Option(
        metavar="NAME", help="For --dry-run: terminal, json, or github for a workflow's job matrix."
    ),
    max_shards=Option(metavar="N", help="For --format github: at most N jobs. By default, 256."),
    **shared("as_json locked no_cache"),
    refresh=Option("--refresh", help="Run the `network: fetch` steps again."),
    retry_failed=Option("--retry-failed", help="Run again the steps whose failure is cached."),
    repeat=Option(metavar="N", help="Run each cell N times, and compare results and artifacts."),
    **shared("fail_fast require_gpu report"),
    bundle=Option(metavar="FILE", help="Pack the GPU steps for `cudabox resume`, and run none."),
    with_base=Option("--with-base", help="Put the base system into the bundle too."),
    carry=Option(metavar="PATH", help="Put these files of the toolchain into the bundle too."),
    **shared("engine toolkits image jobs gpus on out offline"),
)
def run(invocation: Invocation) -> int:
    """Build and run a recipe's matrix, and report which cells succeed.

    Exits with 0 if all went as expected, 1 on an unexpected result, 2 on a wrong recipe or usage,
    3 if the answer is incomplete, and 130 when interrupted.
    """
    name = invocation.options.get("format")
    if invocation.as_json and name in ("terminal", "github") and invocation.options["dry_run"]:
        raise UsageError(f"--json contradicts --format {name}")
    if name == "json":
        invocation.as_json = True
    return invocation.call(cudabox.run)
