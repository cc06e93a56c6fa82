"""Tell when a fetch step could not reach its server, which is no fault of the project."""

import re
from pathlib import Path

from cudabox.model.errors import NetworkError
from cudabox.model.recipe import Step
from cudabox.store.store import Store, file_digest

# The network errors of curl (and so of git and CMake), wget, pip, Python and Go.
_UNREACHABLE = re.compile(
    r"(could not|couldn't|unable to) resolve (host|proxy)|failure in name resolution|no such host"
    r"|name or service not known|(failed to|couldn't|could not) connect to|network is unreachable"
    r"|connection (refused|timed out|reset by peer)|no route to host|read timed out"
    r"|timeout was reached|cannot connect to proxy|connect tunnel failed|tunnel connection failed"
    r"|certificate verif(y|ication) failed|ssl certificate problem|ssl peer certificate"
    r"|certificate of .{1,300} is not trusted"
    r"|(http error|returned error:|error) (407|429|50[234])\b",
    re.IGNORECASE,
)
_LONGEST_QUOTE = 200


def not_fetched(step: Step, can_be_kept: bool) -> NetworkError:
    """Return the error for a fetch step that is not cached, and that --offline forbids to run."""
    if can_be_kept:
        message = f"what `{step.name}` fetches is not in the cache for this cell"
        return NetworkError(message, hint="run once without --offline")
    return NetworkError(
        f"`{step.name}` must fetch in every run",
        hint="leave --offline out: nothing is reused with `os: host` or `mounts`, in a step with "
        "`caches`, or after a step that always runs",
    )


def failure_to_reach(log: Path) -> str | None:
    """Quote the first line in which a step says that it could not reach the network."""
    with log.open(errors="replace") as lines:
        for line in lines:
            if match := _UNREACHABLE.search(line):
                return line[max(0, match.end() - _LONGEST_QUOTE // 2) :][:_LONGEST_QUOTE].strip()
    return None


def check_reached(store: Store, step: Step, log: Path) -> None:
    """If a failed fetch step could not reach the network, move its log to the cache and raise."""
    if quote := failure_to_reach(log):
        kept = store.keep_log(log, file_digest(log))
        hint = f"check the network, the proxy and the CA file; its log is {kept}"
        raise NetworkError(f"`{step.name}` could not fetch ({quote})", hint=hint)
