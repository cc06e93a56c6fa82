"""Read parts of a file on a server by range requests, such as a large wheel's metadata."""

import io
from typing import Any

from cudabox.context.context import Context
from cudabox.fetch.download import read_range

_PIECE_BYTES = 256 << 10


class NoRangesError(Exception):
    """The server sends only whole files."""


def open_remote(context: Context, url: str) -> io.BufferedReader:
    return io.BufferedReader(_RemoteFile(context, url), _PIECE_BYTES)


class _RemoteFile(io.RawIOBase):
    def __init__(self, context: Context, url: str) -> None:
        self._context = context
        self._url = url
        self._position = 0
        _, self._size = self._read_range(1)

    def _read_range(self, length: int) -> tuple[bytes, int]:
        if (answer := read_range(self._context, self._url, self._position, length)) is None:
            raise NoRangesError
        return answer

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (length := min(len(buffer), self._size - self._position)) <= 0:
            return 0
        content = self._read_range(length)[0]
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
