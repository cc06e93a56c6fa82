"""What `lock`, `doctor`, `images` and `cache` print."""

from collections.abc import Sequence

from cudabox.commands.cache import Usage
from cudabox.commands.doctor import Check
from cudabox.commands.images import Offer
from cudabox.commands.lock import Locked
from cudabox.report.terminal import Terminal, styled
from cudabox.report.text import counted, in_bytes

_STATUS_STYLES = {"ok": "green", "limit": "yellow", "problem": "bold red"}


def print_locked(terminal: Terminal, done: Locked) -> None:
    changes = {"added": done.added, "changed": done.changed, "removed": done.removed}
    for change, names in changes.items():
        for name in names:
            terminal.say(styled(f"{change:<8}", "dim"), name)
    state = "" if any(changes.values()) else ", as it did"
    pinned = counted(len(done.lock.toolchains), "toolchain")
    terminal.say(styled(f"{done.path} pins {pinned}{state}", "bold"))


def lock_document(done: Locked) -> dict[str, object]:
    changes = {"added": done.added, "changed": done.changed, "removed": done.removed}
    return {"path": str(done.path), "toolchains": done.lock.toolchains, **changes}


def print_checks(terminal: Terminal, checks: Sequence[Check]) -> None:
    width = max(len(check.name) for check in checks) + 2
    for check in checks:
        status = styled(f"{check.status:<9}", _STATUS_STYLES[check.status])
        terminal.say(status, f"{check.name:<{width}}", check.detail)
        if check.remedy:
            terminal.say(" " * (9 + width), styled("remedy: ", "dim"), check.remedy)
    problems = sum(check.status == "problem" for check in checks)
    terminal.say()
    said = f"{counted(problems, 'problem')} would stop a run" if problems else "ready to run"
    terminal.say(styled(said, "bold"))


def print_offer(terminal: Terminal, offer: Offer) -> None:
    def size(count: int | None) -> str:
        return "-" if count is None else in_bytes(count) if count else "nothing"

    rows = [(v.cuda, v.release, size(v.download), ", ".join(v.systems)) for v in offer.versions]
    terminal.say(f"{offer.toolkits} toolkits: {counted(len(rows), 'version')}")
    if rows:
        terminal.table(("cuda", "release", "to download", "os"), rows)
    terminal.say()
    for name, majors in offer.compilers.items():
        terminal.say(styled(f"{name}: ", "bold"), ", ".join(majors) or "none")
    for problem in offer.problems:
        terminal.say(styled("cannot be listed: ", "magenta"), problem)


def print_usage(terminal: Terminal, usage: Usage, dry_run: bool) -> None:
    if usage.freed is not None:
        amount = in_bytes(usage.freed) if usage.freed else "nothing"
        terminal.say(f"{'would remove' if dry_run else 'removed'} {amount}, which leaves:")
    rows = [(group, in_bytes(size)) for group, size in usage.sizes.items()]
    if rows:
        terminal.table(("what", "size"), rows)
    total = sum(usage.sizes.values())
    limit = (
        f"the limit is {in_bytes(usage.limit)}" if usage.limit is not None else "there is no limit"
    )
    terminal.say(
        styled(f"{in_bytes(total) if total else 'nothing'} for {usage.path}; {limit}", "bold"),
    )
    if usage.kept_by_docker:
        terminal.say(f"Docker keeps {counted(usage.kept_by_docker, 'image')}, which others need")
    if usage.docker_problem:
        terminal.say(f"container images are left out: {usage.docker_problem}")
