"""Run a daemonless sandbox to its end: logged and limited for a step, or interactively."""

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
        stderr = errors.read().decode(errors="replace").strip()
    code = launch.exit_code(stderr) if finished else 128 + signal.SIGKILL
    if code is None:
        reason = " ".join(stderr.split()) or "it was killed"
        raise EngineError(f"{engine} did not run the step: {reason}")
    may_have_missed_a_kill = code != 0 and not watchdog.sees_every_kill
    return Exit(
        code,
        stopwatch.seconds,
        timed_out=not (finished or watchdog.out_of_memory or watchdog.out_of_processes),
        out_of_memory=watchdog.out_of_memory,
        out_of_processes=watchdog.out_of_processes,
        machine_ran_short=may_have_missed_a_kill and machine_kills() > kills_before,  # OOM kills
        was_suspended=finished and stopwatch.is_over_in_wall_time,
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
                stopwatch.tick()
                return True
            log.write(chunk)
        if watchdog.has_hit_a_limit():
            break
    return False


def run_attached(launch: Launch, has_terminal: bool, stop: Stop) -> int | None:
    """Run a sandbox on the user's streams. Return its exit code, or None if it did not run."""
    if not has_terminal:
        with launch.running(None, None, None, launch.prepare) as process:  # it inherits our streams
            stop.call(process.wait)
        return launch.exit_code(stderr="")
    master, slave = os.openpty()

    def prepare() -> None:
        launch.prepare()
        ioctl(0, termios.TIOCSCTTY, 0)  # makes the pseudo-terminal the controlling terminal

    def output() -> Iterator[tuple[int, bytes]]:
        with suppress(OSError):  # a pseudo-terminal reports its end as EIO
            while chunk := os.read(master, 1 << 16):
                yield 1, chunk

    def resize(rows: int, columns: int) -> None:
        ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    with launch.running(slave, slave, slave, prepare) as process, open(master, "rb"):
        os.close(slave)
        terminal.relay(output(), partial(terminal.write_all, master), resize, stop)
        stop.call(process.wait)
    return launch.exit_code(stderr="")
