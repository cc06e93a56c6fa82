"""Find the sandboxes' CPU architecture, or "machine". A remote Docker daemon may have another."""

import os
import platform
from contextlib import closing
from functools import cache

from cudabox.context.settings import Settings
from cudabox.model.engines import ENGINES
from cudabox.model.errors import UnavailableError
from cudabox.model.processors import own_machine, usual_name

_DAEMON_TIMEOUT_SECONDS = 10


def sandbox_machine(settings: Settings) -> str:
    """Return the sandboxes' processor, as `uname -m` names it."""
    address = os.environ.get("DOCKER_HOST", "")
    daemon_is_local = platform.system() == "Linux" and (not address or address.startswith("unix:"))
    if daemon_is_local or (settings.engine and ENGINES[settings.engine].needs_this_machine):
        return own_machine()
    return _machine_of_daemon(address) or own_machine()


@cache
def _machine_of_daemon(address: str) -> str | None:  # `address` is only the key for `cache`
    try:
        import docker

        with closing(docker.from_env(timeout=_DAEMON_TIMEOUT_SECONDS)) as client:
            return usual_name(client.api.info()["Architecture"])
    except Exception:  # if the command needs Docker, opening the engine reports the problem
        return None


def is_this_machine(machine: str) -> bool:
    """Whether this machine's own programs could run in a sandbox with that processor."""
    return platform.system() == "Linux" and machine == own_machine()


def require_this_machine(machine: str, what: str, hint: str) -> None:
    if not is_this_machine(machine):
        here = f"{platform.system().replace('Darwin', 'macOS')} on {own_machine()}"
        raise UnavailableError(f"{what} needs Linux on {machine}, and this is {here}", hint=hint)
