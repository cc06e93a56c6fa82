"""Write a job's log with secrets masked. Output over the size limit loses its middle."""

from collections.abc import Callable, Collection
from pathlib import Path

from cudabox.engine.masking import Masker
from cudabox.model.limits import how_to_raise, size_in_words

_LONGEST_LINE = 4096  # a cut tail starts at a whole line, if one begins within this many bytes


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
        self._head_size = 0
        self._tail = bytearray()  # the latest output after the head; written on closing
        self.left_out = 0  # bytes dropped between the head and the tail

    def write(self, chunk: bytes, /) -> None:
        if self._listener:  # a step's `check` must see the real output, so this is unmasked
            self._listener(chunk)
        self._append(self._masker.feed(chunk))  # mask first, or a cut could split a secret

    def _append(self, chunk: bytes) -> None:
        """Write output to the file up to half of the limit, and buffer the rest as the tail."""
        head = chunk if self._limit is None else chunk[: self._limit // 2 - self._head_size]
        self._file.write(head)
        self._file.flush()
        self._head_size += len(head)
        self._tail += chunk[len(head) :]
        if self._limit is not None:
            self._drop_from_tail(max(0, self._head_size + len(self._tail) - self._limit))

    def close(self) -> None:
        with self._file:
            self._append(self._masker.finish())
            if self.left_out and self._limit is not None:
                line_end = self._tail.find(b"\n", 0, min(_LONGEST_LINE, len(self._tail) // 2))
                self._drop_from_tail(line_end + 1)
                self._file.write(
                    f"\n[cudabox: {self.left_out:,} bytes are left out here. To keep more than "
                    f"{size_in_words(self._limit)}, {how_to_raise('log-limit')}.]\n".encode()
                )
            self._file.write(self._tail)

    def _drop_from_tail(self, count: int) -> None:
        del self._tail[:count]
        self.left_out += count
