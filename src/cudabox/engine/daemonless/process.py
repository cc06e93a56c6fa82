"""Run a sandbox to its end: within its time and its limits, or on the user's own streams."""

import os
import select
import signal
import struct
import termios
from collections.abc import Iterator
from contextlib import closing, suppress
from fcntl import ioctl
from functools import partial
from subprocess import DEVNULL, PIPE

from cudabox.context.cancellation import POLL_SECONDS, Stop
from cudabox.engine import terminal
from cudabox.engine.daemonless.launch import Launch
from cudabox.engine.daemonless.watchdog import Watchdog, machine_kills
from cudabox.engine.interface import Exit, Sink
from cudabox.engine.stopwatch import Stopwatch
from cudabox.model.errors import EngineError
from cudabox.store.store import Store


def run_watched(
    store: Store, engine: str, launch: Launch, watchdog: Watchdog, log: Sink, timeout: float | None
) -> Exit:
    store.context.stop.check()
    kills_before, stopwatch = machine_kills(), Stopwatch(timeout)
    prepare = launch.prepare if launch.needs_preparing() else None
    with store.temporary_file() as errors:
        # The output goes through a pipe, as `> /dev/stderr` in a step would truncate a file.
        with closing(watchdog), launch.running(DEVNULL, PIPE, errors, prepare):
            finished = _copy_output(launch, log, stopwatch, watchdog, store.context.stop)
        errors.seek(0)
        complaints = errors.read().decode(errors="replace").strip()
    code = launch.exit_code(complaints) if finished else 128 + signal.SIGKILL
    if code is None:
        reason = " ".join(complaints.split()) or "it was killed"
        raise EngineError(f"{engine} did not run the step: {reason}")
    may_be_an_unseen_kill = code != 0 and not watchdog.sees_every_kill
    return Exit(
        code,
        stopwatch.seconds,
        timed_out=not (finished or watchdog.out_of_memory or watchdog.out_of_processes),
        out_of_memory=watchdog.out_of_memory,
        out_of_processes=watchdog.out_of_processes,
        machine_ran_short=may_be_an_unseen_kill and machine_kills() > kills_before,
        was_suspended=finished and stopwatch.was_lenient,
    )


def _copy_output(
    launch: Launch, log: Sink, stopwatch: Stopwatch, watchdog: Watchdog, stop: Stop
) -> bool:
    """Copy output to the log. Return False if the command met its timeout or a limit."""
    output, poller = launch.process.stdout, select.poll()
    assert output is not None
    poller.register(output, select.POLLIN)
    while not stopwatch.has_run_out():
        stop.check()
        if poller.poll(POLL_SECONDS * 1000):
            if not (chunk := os.read(output.fileno(), 1 << 16)):
                launch.process.wait()
                stopwatch.look()
                return True
            log.write(chunk)
        if watchdog.must_end():
            break
    return False


def run_attached(launch: Launch, has_terminal: bool, stop: Stop) -> int | None:
    """Return the command's exit code, or None if it did not run."""
    if not has_terminal:
        with launch.running(None, None, None, launch.prepare) as process:
            stop.call(process.wait)
        return launch.exit_code(complaints="")
    ours, theirs = os.openpty()

    def prepare() -> None:
        launch.prepare()
        ioctl(0, termios.TIOCSCTTY, 0)

    def output() -> Iterator[tuple[int, bytes]]:
        with suppress(OSError):  # the end of a terminal's output
            while chunk := os.read(ours, 1 << 16):
                yield 1, chunk

    def resize(rows: int, columns: int) -> None:
        ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    with launch.running(theirs, theirs, theirs, prepare) as process, open(ours, "rb"):
        os.close(theirs)
        terminal.relay(output(), partial(terminal.write_all, ours), resize, stop)
        stop.call(process.wait)
    return launch.exit_code(complaints="")
