"""Relay an interactive sandbox's input and output, so that it never opens the user's terminal."""

import os
import select
import termios
import tty
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, nullcontext, suppress

from cudabox.context.cancellation import POLL_SECONDS, Stop, in_background


def is_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        select.select([], [descriptor], [])
        with suppress(BlockingIOError):
            data = data[os.write(descriptor, data) :]


def relay(
    output: Iterable[tuple[int, bytes]],
    send: Callable[[bytes], object],
    resize: Callable[[int, int], None] | None,
    stop: Stop,
) -> None:
    """Write each (descriptor, chunk) of a sandbox's `output` until it ends, and forward input.

    `send` gets standard input, and an empty chunk at its end. If the sandbox has a terminal,
    `resize` gets the window's rows and columns whenever they change.
    """

    def write_output() -> None:
        for descriptor, chunk in output:
            write_all(descriptor, chunk)

    def forward_input() -> None:
        with suppress(OSError):
            while not writing.done():
                if select.select([0], [], [], POLL_SECONDS)[0]:
                    if not (chunk := os.read(0, 1 << 16)):
                        break
                    send(chunk)
        send(b"")

    with _raw_mode() if resize else nullcontext():
        writing, size = in_background(write_output), None
        in_background(forward_input)
        while not wait([writing], POLL_SECONDS).done:
            stop.check()
            if resize and size != (new_size := os.get_terminal_size(1)):
                size = new_size
                resize(size.lines, size.columns)
    writing.result()


@contextmanager
def _raw_mode() -> Iterator[None]:
    saved = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal may have hung up
            termios.tcsetattr(0, termios.TCSADRAIN, saved)
