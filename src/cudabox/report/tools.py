"""Prints the results of the commands `lock`, `doctor`, `images` and `cache`."""

from collections.abc import Sequence

from cudabox.commands.cache import Usage
from cudabox.commands.doctor import Check
from cudabox.commands.images import Offer
from cudabox.commands.lock import Locked
from cudabox.report.terminal import Terminal, styled
from cudabox.report.text import counted, in_bytes

_STATUS_STYLES = {"ok": "green", "limit": "yellow", "problem": "bold red"}


def print_locked(terminal: Terminal, done: Locked) -> None:
    for change, names in done.changes.items():
        terminal.lines(names, styled(f"{change:<8}", "dim"))
    state = "" if any(done.changes.values()) else ", as it did"
    pinned = counted(len(done.lock.toolchains), "toolchain")
    terminal.say(styled(f"{done.path} pins {pinned}{state}", "bold"))


def print_checks(terminal: Terminal, checks: Sequence[Check]) -> None:
    width = max(len(check.name) for check in checks) + 2
    for check in checks:
        status = styled(f"{check.status:<9}", _STATUS_STYLES[check.status])
        terminal.say(status, f"{check.name:<{width}}", check.detail)
        if check.remedy:
            terminal.say(" " * (9 + width), styled("remedy: ", "dim"), check.remedy)
    problems = sum(check.status == "problem" for check in checks)
    summary = f"{counted(problems, 'problem')} would stop a run" if problems else "ready to run"
    terminal.heading(summary)


def print_offer(terminal: Terminal, offer: Offer) -> None:
    rows = [(v.cuda, v.release, _size(v.download), ", ".join(v.systems)) for v in offer.versions]
    terminal.say(f"{offer.toolkits} toolkits: {counted(len(rows), 'version')}")
    if rows:
        terminal.table(("cuda", "release", "to download", "os"), rows)
    terminal.say()
    for name, majors in offer.compilers.items():
        terminal.say(styled(f"{name}: ", "bold"), ", ".join(majors) or "none")
    terminal.lines(offer.problems, styled("cannot be listed: ", "magenta"))


def print_usage(terminal: Terminal, usage: Usage, dry_run: bool) -> None:
    if usage.freed is not None:
        removed = "would remove" if dry_run else "removed"
        terminal.say(f"{removed} {_size(usage.freed)}, which leaves:")
    if rows := [(group, in_bytes(size)) for group, size in usage.sizes.items()]:
        terminal.table(("what", "size"), rows)
    limit = "there is no limit" if usage.limit is None else f"the limit is {in_bytes(usage.limit)}"
    terminal.say(styled(f"{_size(usage.total)} for {usage.path}; {limit}", "bold"))
    if usage.kept_by_docker:
        terminal.say(f"Docker keeps {counted(usage.kept_by_docker, 'image')}, which others need")
    if usage.docker_problem:
        terminal.say(f"container images are left out: {usage.docker_problem}")


def _size(count: int | None) -> str:
    if count is None:
        return "-"
    return in_bytes(count) if count else "nothing"
