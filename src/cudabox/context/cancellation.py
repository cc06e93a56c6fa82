"""Cancel a command's work in all its threads, as after Ctrl-C or a time limit."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from cudabox.model.errors import Cancelled

POLL_SECONDS = 0.05

T = TypeVar("T")


class Stop:
    """A flag that asks all work to stop. Every wait in a run polls it."""

    def __init__(self) -> None:
        # Plain attributes: a signal handler must not take a lock.
        self.requested = False
        self.interrupted = False  # whether the request came from a signal

    def request(self) -> None:
        self.requested = True

    def interrupt(self) -> None:
        self.interrupted = self.requested = True

    def check(self) -> None:
        if self.requested:
            raise Cancelled

    def call(self, blocking: Callable[[], T]) -> T:
        """Run a call that cannot be interrupted in a thread, and abandon it if asked to stop."""
        self.check()
        future = in_background(blocking)
        while not wait([future], POLL_SECONDS).done:
            self.check()
        return future.result()


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run `work` in a thread that does not keep the process alive."""
    future: Future[T] = Future()

    def complete() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=complete, daemon=True).start()
    return future
