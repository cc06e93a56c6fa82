"""Wrap the Docker SDK's client, so that a daemon that hangs or restarts raises an error."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import docker.errors
import requests
import urllib3

from cudabox.context.cancellation import POLL_SECONDS, Stop, in_background

SILENCE_SECONDS = 60  # the daemon counts as hung if it answers no ping for this long,
CALL_SECONDS = 600  # or if a call that is not in _LONG_CALLS takes this long,
INTERRUPTED_SECONDS = 10  # or this long after Ctrl-C
_PING_EVERY_SECONDS = 1
_EXIT_SECONDS = 0.25  # how soon after the end of its output a container should have exited
# These last as long as a container runs, or as gigabytes take on a slow disk.
_LONG_CALLS = ("wait", "commit", "put_archive", "import_image_from_data", "export", "pull")
FAULTS = (docker.errors.DockerException, requests.RequestException, urllib3.exceptions.HTTPError)


class DaemonHungError(docker.errors.DockerException):
    """The daemon takes requests, and does not answer them."""


class Client:
    """Wraps each method of the SDK's client: waits for a slow daemon, gives up on a hung one."""

    def __init__(self, api: Any, stop: Stop) -> None:
        self._api = api
        self._stop = stop
        self._is_hung = False
        self._lock = threading.Lock()
        self._ping: Future[Any] | None = None
        self._last_ping = self._last_pong = 0.0

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._api, name)
        return partial(self._call, name) if callable(attribute) else attribute

    def close(self) -> None:
        self._api.close()

    @contextmanager
    def output(self, container: str, **options: Any) -> Iterator[Iterator[Any]]:
        """Yield a container's output, which raises if the daemon cuts it short."""
        stream = self._call("attach", container, stream=True, **options)

        def close(part: Any) -> None:
            with suppress(*FAULTS, OSError, AttributeError):
                part.close()

        def chunks() -> Iterator[Any]:
            # If the daemon restarts, the stream just ends but `wait` raises, so watch both.
            exited = in_background(lambda: self.wait(container))
            exited.add_done_callback(lambda done: close(stream) if done.exception() else None)
            yield from stream
            is_late = not wait([exited], _EXIT_SECONDS).done
            if is_late and self.inspect_container(container)["State"]["Running"]:
                raise ConnectionError  # the output has ended, but the container has not
            exited.result()

        try:
            yield chunks()
        finally:
            close(stream)
            close(stream._response)  # the stream only shuts its socket down, and this frees it

    def export(self, container: str) -> Iterator[bytes]:
        chunks = self._call("export", container)
        while chunk := self._wait_for(lambda: next(chunks, b""), is_long=True):
            yield chunk

    def _call(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        call = partial(getattr(self._api, name), *arguments, **options)
        return self._wait_for(call, name in _LONG_CALLS)

    def _wait_for(self, call: Callable[[], Any], is_long: bool) -> Any:
        """Wait for a call while the daemon answers pings. Only a long one has no time limit."""
        if self._is_hung:
            raise DaemonHungError
        answer = in_background(call)
        started = last_uninterrupted = time.monotonic()
        while not wait([answer], POLL_SECONDS).done:
            now = time.monotonic()
            if now - started > _PING_EVERY_SECONDS:
                self._keep_pinging(now)
            # Ctrl-C only shortens the wait, since the calls that remove containers must still run.
            if not self._stop.interrupted:
                last_uninterrupted = now
            is_silent = now - max(started, self._last_pong) > SILENCE_SECONDS
            is_cancelled = now - last_uninterrupted > INTERRUPTED_SECONDS
            is_overdue = not is_long and (is_cancelled or now - started > CALL_SECONDS)
            if self._is_hung or is_silent or is_overdue:
                self._is_hung = True
                raise DaemonHungError
            if is_cancelled:
                self._stop.check()
        return answer.result()

    def _keep_pinging(self, now: float) -> None:
        with self._lock:
            if self._ping and self._ping.done():
                if not self._ping.exception():
                    self._last_pong = now
                self._ping = None
            if self._ping is None and now - self._last_ping > _PING_EVERY_SECONDS:
                self._ping, self._last_ping = in_background(self._api.ping), now
