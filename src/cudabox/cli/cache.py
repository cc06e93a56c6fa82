"""`cudabox cache`."""

import re
from dataclasses import asdict
from typing import TYPE_CHECKING

from typer import Context, Option, Typer

from cudabox.cli.invocation import Invocation
from cudabox.cli.options import shared, takes
from cudabox.model.errors import UsageError

if TYPE_CHECKING:
    from cudabox.commands.cache import Usage

app = Typer(rich_markup_mode=None)

_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


@app.callback(invoke_without_command=True)
@takes(**shared("as_json"))
def cache(invocation: Invocation, context: Context) -> int:
    """Show what the cache holds, here and in Docker, or prune it."""
    if context.invoked_subcommand is None:
        from cudabox.commands.cache import measure

        with invocation.open_store() as store:
            usage = measure(store)
        _show(usage, invocation)
    return 0


@app.command()
@takes(
    older_than=Option(metavar="AGE", help="Remove what was last used before, as in 30d or 12h."),
    max_size=Option(
        metavar="SIZE", help="Remove the least recently used until this is left, as in 10GB."
    ),
    everything=Option("--all", help="Remove everything."),
    dry_run=Option("--dry-run", help="Tell what would be left."),
    **shared("as_json"),
)
def prune(
    invocation: Invocation,
    context: Context,
    older_than: str | None = None,
    max_size: str | None = None,
    everything: bool = False,
    dry_run: bool = False,
) -> int:
    """Remove old entries. With no option, down to the cache's limit.

    In Docker it removes only what this cache made or pulled. Stored runs are not in the cache.
    """
    from cudabox.commands import cache as cache_command
    from cudabox.model.limits import parse_size
    from cudabox.store.usage import PruneLimits

    age = None if older_than is None else _parse_age(older_than)
    try:
        size = None if everything or max_size is None else parse_size(max_size)
    except ValueError as error:
        raise UsageError(f"`{max_size}` will not do", hint=str(error), where="--max-size") from None
    with invocation.open_store() as store:
        if everything:
            size = 0
        elif age is None and size is None:
            size = store.context.settings.cache_limit
        usage = cache_command.prune(store, PruneLimits(age, size), dry_run)
    if context.parent and context.parent.params["as_json"]:  # cudabox cache --json prune
        invocation.as_json = True
    _show(usage, invocation, dry_run)
    return 0


def _parse_age(text: str) -> float:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])", text)
    if match is None:
        raise UsageError(f"`{text}` will not do", hint="write 12h, 30d or 2w", where="--older-than")
    return float(match[1]) * _SECONDS_PER_UNIT[match[2]]


def _show(usage: "Usage", invocation: Invocation, dry_run: bool = False) -> None:
    from cudabox.report.tools import print_usage

    invocation.show(print_usage, usage, dry_run)
    invocation.print_json(asdict(usage))
