"""Notice that the cache's disk is full, which tools report in many ways, and some not at all."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from cudabox.context.cancellation import POLL_SECONDS, in_background
from cudabox.model.errors import CudaboxError
from cudabox.store.file_system import file_system_of

Watch = TypeVar("Watch", bound="DiskWatch")

# A disk may fill and empty again between two polls, so a nearly full ("tight") one is suspect.
_FULL_BYTES, _FULL_INODES = 256 << 10, 8
_TIGHT_BYTES, _TIGHT_INODES = 256 << 20, 1000
_TIGHT_POLL_SECONDS = 0.001
_SHARED_POLL_SECONDS = 2.0  # each poll is a request to a server that a whole cluster uses


class DiskWatch:
    """Polls free space during a `with` block: afterwards a failed tool has removed its files."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._has_ended = threading.Event()
        self._least_free: float = float("inf")
        self.was_tight = self.was_full = False

    def __enter__(self: Watch) -> Watch:
        usual, tight = POLL_SECONDS, _TIGHT_POLL_SECONDS
        if file_system_of(self._cache).is_shared:
            usual, tight = _SHARED_POLL_SECONDS, POLL_SECONDS

        def watch() -> None:
            while not self._has_ended.wait(tight if self.was_tight else usual):
                self._measure()

        self._measure()
        in_background(watch)
        return self

    def __exit__(self, *exception: object) -> None:
        self._has_ended.set()
        self._measure()

    def _measure(self) -> None:
        with suppress(OSError):
            status = os.statvfs(self._cache)
            # Some file systems report 0 for their total blocks or inodes, which means "unknown".
            free = status.f_bavail * status.f_frsize if status.f_blocks else float("inf")
            inodes = status.f_favail if status.f_files else float("inf")
            self._least_free = min(self._least_free, free)
            if free < _TIGHT_BYTES or inodes < _TIGHT_INODES:
                self.was_tight = True
            if free < _FULL_BYTES or inodes < _FULL_INODES:
                self.was_full = True

    def error(self) -> CudaboxError:
        if self.was_full or self._least_free >= _TIGHT_BYTES:
            return full_disk(self._cache)
        free = f"{self._least_free / 1e6:.0f} MB"
        return full_disk(self._cache, f"had only {free} free, too little to trust a failure")


def full_disk(cache: Path, state: str = "is full") -> CudaboxError:
    hint = "free some space, or move CUDABOX_CACHE"
    return CudaboxError(f"the disk that holds {cache} {state}", hint=hint)
