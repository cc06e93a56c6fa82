"""`cudabox lock`."""

from pathlib import Path

from typer import Option

from cudabox.cli.invocation import Invocation
from cudabox.cli.options import shared, takes


@takes(
    **shared("recipe"),
    update=Option("--update", help="Pin what is newest now, in place of the old pins."),
    **shared("set allow as_json engine toolkits image offline"),
)
def lock(invocation: Invocation, recipe: Path, update: bool = False) -> int:
    """Pin a recipe's toolchains and sources, in a file beside it.

    It downloads and tries each toolchain, so `run --offline` works afterwards. With --set,
    --toolkits or --image it adds to the file; without, it also drops the pins that are not needed.
    """
    from cudabox.commands import lock as locking
    from cudabox.report.tools import print_locked

    with invocation.watching() as (observer, stop):
        done = locking.lock(invocation.request(recipe), update, observer, stop)
    invocation.show(print_locked, done, beside_json=True)
    document = {"path": str(done.path), "toolchains": done.lock.toolchains, **done.changes}
    invocation.print_json(document)
    return 0
