"""Sandboxes from Podman: the Docker engine, on a service that lasts as long as one run."""

import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from cudabox.context.cancellation import POLL_SECONDS
from cudabox.context.machine import require_this_machine
from cudabox.engine.daemonless.inheritance import disinherit, lasting_traits
from cudabox.engine.docker.daemon import Daemon
from cudabox.engine.docker.engine import Docker
from cudabox.engine.interface import System
from cudabox.model.errors import EngineError, NoSuchEngineError
from cudabox.store.store import Store, digest_of

# Its input is a pipe from cudabox, so the service ends with a cudabox that is killed, too.
_SERVE = """
exec 3<&0 </dev/null
(read -r _ <&3; rm -rf -- "$2"; kill 0) &
exec "$1" system service --time=0 "unix://$2/socket" 3<&-
"""
_START_SECONDS = 120
_END_SECONDS = 10


class Podman(Docker):
    name = "podman"

    def __init__(self, store: Store) -> None:
        hint = "name its socket in DOCKER_HOST, and use --engine docker"
        require_this_machine(store.context.machine, "--engine podman", hint)
        with ExitStack() as stack:
            super().__init__(store, Daemon(store, own_podman=stack.enter_context(_service(store))))
            self._service = stack.pop_all()
        # By this `cudabox cache` knows that Podman may have images of this cache.
        store.path("docker-runs", digest_of(self.name)).mkdir(exist_ok=True)

    def inherited(self, system: System) -> list[str]:
        """Add what the service inherits, as unlike Docker's daemon it is cudabox's child."""
        return list(dict.fromkeys([*super().inherited(system), *lasting_traits()]))

    def close(self) -> None:
        with self._service:
            super().close()


@contextmanager
def _service(store: Store) -> Iterator[str]:
    """Serve Podman's Docker API, and yield its address once it listens."""
    if (program := shutil.which("podman")) is None:
        raise NoSuchEngineError("podman is not on PATH", hint="install it")
    # Not in the cache, since a socket's path must be short, and its file system local.
    folder, log = tempfile.mkdtemp(prefix="cudabox-podman-", dir="/tmp"), store.new_path()
    with log.open("wb") as output:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _SERVE, "cudabox", program, folder],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd="/",
            umask=0o022,
            preexec_fn=disinherit,
            start_new_session=True,  # it must outlast Ctrl-C, to remove the containers
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _listens(f"{folder}/socket"):
            if process.poll() is not None or time.monotonic() >= deadline:
                *_, reason = ["it does not answer", *log.read_text(errors="replace").splitlines()]
                raise EngineError(f"Podman does not work here ({reason})", hint="see `podman info`")
            store.context.stop.check()
            time.sleep(POLL_SECONDS)
        yield f"unix://{folder}/socket"
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=_END_SECONDS)  # which closes its input


def _listens(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(path) == 0
