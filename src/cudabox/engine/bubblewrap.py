"""Sandboxes from bubblewrap: no daemon and no root."""

import json
import os
import select
import signal
import struct
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from cudabox.engine import nvidia
from cudabox.engine.bwrap_program import find_bwrap
from cudabox.engine.interface import (
    INSTALL_VARIABLES,
    Exit,
    Gpu,
    Job,
    System,
    command_line,
    job_command,
)
from cudabox.engine.view import View, compose
from cudabox.model.environment import HOME, HOSTNAME, WORK
from cudabox.model.errors import EngineError
from cudabox.model.progress import POLL_SECONDS
from cudabox.store.store import Store, digest_of

_ISOLATION = [
    *("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--hostname", HOSTNAME, "--die-with-parent", "--new-session"),
]


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, store: Store) -> None:
        self._store = store
        self._program = find_bwrap(store)
        self._views: dict[str, View] = {}
        self._lock = threading.Lock()

    def run(self, job: Job) -> Exit:
        access = nvidia.direct_access(job.system, job.gpu) if job.gpu else None
        system = access.system if access else job.system
        view = self._view(_with_name_service(system, job.network))
        options = ["--ro-bind", str(view.skeleton), "/"]
        for mount in view.binds:
            options += ["--ro-bind", str(mount.source), mount.target]
        options += ["--proc", "/proc", "--dev", "/dev", "--ro-bind-try", "/sys", "/sys"]
        for node in access.nodes if access else ():
            options += ["--dev-bind", node, node]
        options += ["--cap-drop", "ALL"] if os.getuid() == 0 else []
        # The driver honours no capability that is held inside a user namespace.
        options += (
            ["--cap-add", "CAP_SYS_ADMIN"] if job.privileged_profiling else ["--unshare-user-try"]
        )
        options += [] if job.network else ["--unshare-net"]
        options += ["--bind", str(job.work), WORK, "--tmpfs", "/var/tmp"]
        with self._store.temporary_folder() as home, self._store.temporary_folder() as temporary:
            options += ["--bind", str(home), HOME, "--bind", str(temporary), "/tmp"]
            command = job_command(job, access.variables if access else {})
            return self._execute(options, command, job.log, job.timeout)

    def install(self, root: Path, script: str, inputs: Path, log: Path) -> int:
        options = ["--bind", str(root), "/", "--proc", "/proc", "--dev", "/dev", "--unshare-net"]
        options += ["--ro-bind", str(inputs), "/inputs"]
        options += ["--unshare-user-try", "--uid", "0", "--gid", "0"]
        rules = self._store.new_path()
        rules.write_bytes(_ignore_chown())
        with rules.open("rb") as file:
            options += ["--seccomp", str(file.fileno())]
            command = command_line(script, INSTALL_VARIABLES, "/")
            return self._execute(options, command, log, None, [file.fileno()]).code

    def gpus(self, system: System) -> list[Gpu]:
        return nvidia.host_gpus()

    def grants_capabilities(self) -> bool:
        return os.getuid() == 0

    def remove_leftovers(self, run_id: str) -> None:
        """There are none: a sandbox dies with the run that started it."""

    def close(self) -> None:
        """Nothing is held open between jobs."""

    def _view(self, system: System) -> View:
        key = digest_of(system.identity)
        with self._lock:
            if key not in self._views:
                self._views[key] = compose(system, self._store.new_folder())
            return self._views[key]

    def _execute(
        self,
        options: Sequence[str],
        command: Sequence[str],
        log: Path,
        timeout: float | None,
        descriptors: Sequence[int] = (),
    ) -> Exit:
        self._store.stop.check()
        with ExitStack() as stack:
            folder = stack.enter_context(self._store.temporary_folder())
            status = stack.enter_context((folder / "status").open("w+"))
            complaints = stack.enter_context((folder / "stderr").open("w+", errors="replace"))
            output = stack.enter_context(log.open("wb", buffering=0))
            reporting = ["--json-status-fd", str(status.fileno())]
            started = time.monotonic()
            # The output goes through a pipe, as `> /dev/stderr` in a step would truncate a file.
            process = subprocess.Popen(
                [self._program, *_ISOLATION, *options, *reporting, "--", *command],
                env={},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=complaints,
                pass_fds=(status.fileno(), *descriptors),
                start_new_session=True,
            )
            with process:
                try:
                    finished = self._copy_output(process, output, timeout and started + timeout)
                finally:
                    _end(process, folder / "status")
            seconds = time.monotonic() - started
            if not finished:
                return Exit(128 + signal.SIGKILL, seconds, timed_out=True)
            # bubblewrap reports an exit code only for a command that it did start.
            code = _reported(folder / "status", "exit-code")
            if code is None:
                reason = (folder / "stderr").read_text(errors="replace").strip()
                raise EngineError(f"bubblewrap did not run the step: {reason or 'it was killed'}")
            return Exit(code, seconds)

    def _copy_output(
        self, process: subprocess.Popen[bytes], log: IO[bytes], deadline: float | None
    ) -> bool:
        """Whether the command ended in time."""
        assert process.stdout is not None
        poller = select.poll()
        poller.register(process.stdout, select.POLLIN)
        while deadline is None or time.monotonic() < deadline:
            self._store.stop.check()
            if poller.poll(POLL_SECONDS * 1000):
                chunk = os.read(process.stdout.fileno(), 1 << 16)
                if not chunk:
                    process.wait()
                    return True
                while chunk:
                    chunk = chunk[log.write(chunk) :]
        return False


def _reported(status: Path, field: str) -> int | None:
    for line in status.read_text().splitlines():
        with suppress(ValueError, KeyError):
            return int(json.loads(line)[field])
    return None


def _end(process: subprocess.Popen[bytes], status: Path) -> None:
    """Kill the sandbox's first process: by the time that it is reaped, all the others are gone."""
    while process.poll() is None:
        if first := _reported(status, "child-pid"):
            with suppress(ProcessLookupError):
                os.kill(first, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            process.wait(POLL_SECONDS)


def _with_name_service(system: System, network: bool) -> System:
    """The files that Docker gives to every container."""
    files = {"/etc/hosts": b"127.0.0.1 localhost\n::1 localhost"}
    if network:
        paths = (Path("/etc/hosts"), Path("/etc/resolv.conf"))
        files |= {str(path): path.read_bytes() for path in paths if path.exists()}
    files["/etc/hosts"] += f"\n127.0.0.1 {HOSTNAME}\n".encode()
    return replace(system, files={**system.files, **files})


def _ignore_chown() -> bytes:
    """A seccomp filter that answers chown with success: the namespace has only one user."""
    load, jump_if_equal, answer = 0x20, 0x15, 0x06
    allow, succeed, x86_64 = 0x7FFF0000, 0x00050000, 0xC000003E
    calls = (92, 93, 94, 260)  # chown, fchown, lchown, fchownat
    program = [
        (load, 0, 0, 4),  # the architecture
        (jump_if_equal, 0, len(calls) + 1, x86_64),
        (load, 0, 0, 0),  # the call's number
        *((jump_if_equal, len(calls) - n, 0, call) for n, call in enumerate(calls)),
        (answer, 0, 0, allow),
        (answer, 0, 0, succeed),
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)
