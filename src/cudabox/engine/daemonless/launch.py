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
from cudabox.engine.daemonless.inheritance import disinherit
from cudabox.engine.interface import Mount
from cudabox.engine.proot.keeper import children_of

_DYING_SECONDS = 10


@dataclass(frozen=True)
class Layout:
    """What a sandbox holds. The engine adds /proc, /sys, /var/tmp and the usual devices."""

    root: Path  # with a mount point for all that follows
    system: tuple[Mount, ...]  # in order, and all before the engine's own
    folders: tuple[Mount, ...] = ()  # the job's, which come last
    devices: tuple[str, ...] = ()
    network: bool = False
    shm: int | None = None
    privileged_profiling: bool = False
    has_terminal: bool = False  # a pseudo-terminal of its own, never the user's
    is_installation: bool = False  # only then is the root writable, by a command that acts as root


@dataclass
class Launch(ABC):
    """One start of a sandbox. It is a child of this process, in a session of its own."""

    arguments: Sequence[str | bytes]
    variables: Mapping[str, str]  # for the engine's program; none of them reaches the command
    status: int  # the open file in which the sandbox reports on its command
    descriptors: Sequence[int] = ()  # the other open files that the engine's program needs
    process: subprocess.Popen[bytes] = field(init=False)
    folders_in_memory: ClassVar[Sequence[str]] = ()  # their files count as the sandbox's memory

    @abstractmethod
    def first_process(self) -> int | None:
        """Return the sandbox's process 1, by its number on this machine, once there is one.

        With no process namespace, it is `process` itself, which ends all others on SIGTERM.
        """

    @abstractmethod
    def exit_code(self, complaints: str) -> int | None:
        """Return the command's exit code, or None if it did not run as it was asked to."""

    def prepare(self) -> None:
        """Set the child process up. This runs between fork and exec."""
        disinherit()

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
                self._end()

    def _end(self) -> None:
        """Kill the first process, which takes all the others with it, and wait for them."""
        while self.process.poll() is None:
            if first := self.first_process():
                with suppress(ProcessLookupError):
                    os.kill(first, signal.SIGTERM if first == self.process.pid else signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(POLL_SECONDS)
        # bubblewrap exits with the command, while a daemon of the step may still write to /work.
        first, deadline = self.first_process(), time.monotonic() + _DYING_SECONDS
        while first and children_of(first) and time.monotonic() < deadline:
            time.sleep(0.001)


def in_utf_8(command: Sequence[str]) -> list[bytes]:
    """Encode a step's command as UTF-8, whatever this process's locale is."""
    return [word.encode("utf-8", "surrogateescape") for word in command]
