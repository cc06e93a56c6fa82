"""The Podman engine: the Docker engine, talking to a `podman system service` of this run."""

import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from cudabox.context.cancellation import POLL_SECONDS
from cudabox.context.machine import require_this_machine
from cudabox.engine.daemonless.inheritance import lasting_traits, reset_inherited_state
from cudabox.engine.docker.daemon import Daemon
from cudabox.engine.docker.engine import Docker
from cudabox.engine.interface import System
from cudabox.model.errors import EngineError, NoSuchEngineError
from cudabox.store.store import Store, digest_of

# The input is a pipe from cudabox, so even if cudabox is killed, the service and its folder go.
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
        # This marker tells `cudabox cache` that Podman may hold images of this cache.
        store.path("docker-runs", digest_of(self.name)).mkdir(exist_ok=True)

    def inherited(self, system: System) -> list[str]:
        """Add cudabox's low hard limits and niceness, which the service inherits as its child."""
        return list(dict.fromkeys([*super().inherited(system), *lasting_traits()]))

    def close(self) -> None:
        with self._service:
            super().close()


@contextmanager
def _service(store: Store) -> Iterator[str]:
    """Serve Podman's Docker API, and yield its address once it listens."""
    if (program := shutil.which("podman")) is None:
        raise NoSuchEngineError("podman is not on PATH", hint="install it")
    # The socket is in /tmp and not the cache, as it needs a short path on a local file system.
    folder, log = tempfile.mkdtemp(prefix="cudabox-podman-", dir="/tmp"), store.new_path()
    with log.open("wb") as output:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _SERVE, "cudabox", program, folder],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd="/",
            umask=0o022,
            preexec_fn=reset_inherited_state,
            start_new_session=True,  # it must outlast Ctrl-C, to remove the containers
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _listens(f"{folder}/socket"):
            if process.poll() is not None or time.monotonic() >= deadline:
                lines = log.read_text(errors="replace").splitlines()
                reason = lines[-1] if lines else "it does not answer"
                raise EngineError(f"Podman does not work here ({reason})", hint="see `podman info`")
            store.context.stop.check()
            time.sleep(POLL_SECONDS)
        yield f"unix://{folder}/socket"
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=_END_SECONDS)  # this closes the pipe, so the service ends


def _listens(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(path) == 0
