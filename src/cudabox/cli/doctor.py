"""`cudabox doctor`."""

from dataclasses import asdict

from cudabox.cli.invocation import Invocation
from cudabox.cli.options import shared, takes


@takes(**shared("as_json engine toolkits image offline"))
def doctor(invocation: Invocation) -> int:
    """Check this machine: engines, GPU, disk and mirrors.

    Exits with 1 if it finds a problem that would stop a run with these options.
    """
    from cudabox.commands.doctor import examine
    from cudabox.report.tools import print_checks

    with invocation.open_store(asks_servers_anew=True, **invocation.options) as store:
        checks = examine(store)
    invocation.show(print_checks, checks)
    invocation.print_json({"checks": [asdict(check) for check in checks]})
    return 1 if any(check.status == "problem" for check in checks) else 0
