"""A file on a server, read in pieces, as a large wheel is for its few lines of metadata."""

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
        self._at = 0
        self._size = self._piece(1)[1]

    def _piece(self, length: int) -> tuple[bytes, int]:
        if (answer := read_range(self._context, self._url, self._at, length)) is None:
            raise NoRangesError
        return answer

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        if (length := min(len(buffer), self._size - self._at)) <= 0:
            return 0
        content = self._piece(length)[0]
        buffer[: len(content)] = content
        self._at += len(content)
        return len(content)
