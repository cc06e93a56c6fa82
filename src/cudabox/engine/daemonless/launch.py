"""Describe a sandbox (`Layout`) and start it as a child process (`Launch`)."""

import os
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, ClassVar

from cudabox.context.cancellation import POLL_SECONDS
from cudabox.engine.daemonless.inheritance import reset_inherited_state
from cudabox.engine.interface import Mount
from cudabox.engine.proot.keeper import children_of

_EXIT_WAIT_SECONDS = 10


@dataclass(frozen=True)
class Layout:
    """What a sandbox holds. The engine adds /proc, /sys, /var/tmp and the usual devices."""

    root: Path  # a folder that has a mount point for each mount below
    system: tuple[Mount, ...]  # the system's mounts, in order, which precede the engine's
    folders: tuple[Mount, ...] = ()  # the job's writable folders, which are mounted last
    devices: tuple[str, ...] = ()
    network: bool = False
    shm: int | None = None  # the size of /dev/shm in bytes
    privileged_profiling: bool = False
    has_terminal: bool = False  # a pseudo-terminal of its own, never the user's
    is_installation: bool = False  # only then is the root writable, by a command that acts as root


@dataclass
class Launch(ABC):
    """One start of a sandbox. It is a child of this process, in a session of its own."""

    arguments: Sequence[str | bytes]
    variables: Mapping[str, str]  # for the engine's program; none of them reaches the command
    status: int  # the descriptor of a file where the sandbox reports its command's start or exit
    descriptors: Sequence[int] = ()  # the other open files that the engine's program needs
    process: subprocess.Popen[bytes] = field(init=False)
    folders_in_memory: ClassVar[Sequence[str]] = ()  # their files count as the sandbox's memory

    @abstractmethod
    def first_process(self) -> int | None:
        """Return the host's ID for the sandbox's process 1, or None while it is not known.

        With no PID namespace (PRoot), this is `process` itself, which kills the rest on SIGTERM.
        """

    @abstractmethod
    def exit_code(self, stderr: str) -> int | None:
        """Return the command's exit code, or None if the engine failed, given its `stderr`."""

    def prepare(self) -> None:
        """Set the child process up. This runs between fork and exec."""
        reset_inherited_state()

    def needs_preparing(self) -> bool:
        return True

    def read_status(self) -> bytes:
        return os.pread(self.status, 1 << 14, 0)

    @contextmanager
    def running(
        self,
        stdin: int | None,
        stdout: int | None,
        stderr: int | IO[bytes] | None,
        prepare: Callable[[], None] | None,
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start the sandbox. When the block ends, none of its processes is left."""
        with subprocess.Popen(
            self.arguments,
            env=self.variables,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=(self.status, *self.descriptors),
            start_new_session=True,
            preexec_fn=prepare,
        ) as self.process:
            try:
                yield self.process
            finally:
                self._kill_and_wait()

    def _kill_and_wait(self) -> None:
        """Kill the first process, which takes all the others with it, and wait for them."""
        while self.process.poll() is None:
            if first := self.first_process():
                with suppress(ProcessLookupError):
                    os.kill(first, signal.SIGTERM if first == self.process.pid else signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(POLL_SECONDS)
        # bubblewrap exits with the command, while a daemon of the step may still write to /work.
        first, deadline = self.first_process(), time.monotonic() + _EXIT_WAIT_SECONDS
        while first and children_of(first) and time.monotonic() < deadline:
            time.sleep(0.001)


def in_utf_8(command: Sequence[str]) -> list[bytes]:
    """Encode a step's command as UTF-8, whatever this process's locale is."""
    return [word.encode("utf-8", "surrogateescape") for word in command]
