"""A job's log, which keeps the start and the end of output that is over its limit."""

from collections.abc import Callable, Collection
from pathlib import Path

from cudabox.engine.masking import Masker
from cudabox.model.limits import how_to_raise, size_in_words

_LONGEST_LINE = 4096  # a longer one is cut where the limit falls


class StepLog:
    def __init__(
        self,
        path: Path,
        limit: int | None = None,
        listener: Callable[[bytes], None] | None = None,
        masked: Collection[bytes] = (),
    ) -> None:
        self._file = path.open("wb")
        self._limit = limit
        self._listener = listener
        self._masker = Masker(masked)
        self._written = 0
        self._tail = bytearray()  # what follows the first half of the limit
        self.left_out = 0

    def write(self, chunk: bytes, /) -> None:
        if self._listener:  # a check is about what the step printed, so it hears the secrets too
            self._listener(chunk)
        self._keep(self._masker.feed(chunk))  # first, or a cut could split a secret

    def _keep(self, chunk: bytes) -> None:
        start = chunk if self._limit is None else chunk[: self._limit // 2 - self._written]
        self._file.write(start)
        self._file.flush()
        self._written += len(start)
        self._tail += chunk[len(start) :]
        if self._limit is not None:
            self._drop(max(0, self._written + len(self._tail) - self._limit))

    def close(self) -> None:
        with self._file:
            self._keep(self._masker.finish())
            if self.left_out and self._limit is not None:
                self._drop(self._tail.find(b"\n", 0, min(_LONGEST_LINE, len(self._tail) // 2)) + 1)
                self._file.write(
                    f"\n[cudabox: {self.left_out:,} bytes are left out here. To keep more than "
                    f"{size_in_words(self._limit)}, {how_to_raise('log-limit')}.]\n".encode()
                )
            self._file.write(self._tail)

    def _drop(self, count: int) -> None:
        del self._tail[:count]
        self.left_out += count
