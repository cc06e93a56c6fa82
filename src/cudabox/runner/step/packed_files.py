"""Read a file and all that is packed in it, such as a wheel in a tarball, to search for secrets."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import takewhile
from tempfile import TemporaryFile
from typing import IO, Any

from cudabox.analysis.binaries.device_code import members
from cudabox.store.layers import unzstd

_CHUNK = 4 << 20
_DEEPEST = 8  # a .conda in a .tar.gz is five layers
# The largest inner archive to open. The budget for a file is this plus 100 times its size.
_MOST_BYTES = 2 << 30
_DECOMPRESSORS: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open, "zst": unzstd}
_MAGIC_NUMBERS = re.compile(
    rb"(?s)(?P<tar>.{257}ustar[\0 ])|(?P<ar>!<arch>\n)|(?P<zip>PK\x03\x04)|(?P<gz>\x1f\x8b\x08)"
    rb"|(?P<bz2>BZh[1-9])|(?P<xz>\xfd7zXZ)|(?P<zst>\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18)"
    rb"|(?P<unsupported>7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|\xed\xab\xee\xdb)"  # also lz4 and RPM
)


def _members(kind: str, file: IO[bytes]) -> Iterator[IO[bytes]]:
    file.seek(0)
    if kind == "zip":
        with zipfile.ZipFile(file) as zipped:
            yield from map(zipped.open, zipped.infolist())
    elif kind == "tar":
        with tarfile.open(fileobj=file, mode="r:") as tar:
            yield from filter(None, (tar.extractfile(each) for each in tar if each.isfile()))
    elif kind == "ar":
        yield from members(file, starting_with=b"")
    else:
        yield _DECOMPRESSORS[kind](file)


class PackedFile:
    """Unpacks one file within a budget of bytes, and notes if some of it stayed unread."""

    def __init__(self, size: int, overlap: int) -> None:
        self._budget, self._overlap = _MOST_BYTES + 100 * size, overlap
        self.is_read_whole = True

    def pieces(self, file: IO[bytes], depth: int = 0) -> Iterator[bytes]:
        """Yield the file in pieces that overlap, and then each file that is packed in it."""
        try:
            chunk, tail, size = file.read(_CHUNK), b"", 0
            kind = found.lastgroup if (found := _MAGIC_NUMBERS.match(chunk)) else None
            # An inner archive is copied to a temporary file, since opening it needs seeking.
            with TemporaryFile() if kind and depth else nullcontext(file) as archive:
                while chunk and self._budget > 0:
                    yield tail + chunk
                    size, self._budget = size + len(chunk), self._budget - len(chunk)
                    if archive is not file and size <= _MOST_BYTES:
                        archive.write(chunk)
                    tail, chunk = chunk[-self._overlap :], file.read(_CHUNK)
                is_too_much = depth == _DEEPEST or (depth and size > _MOST_BYTES)
                if self._budget <= 0 or kind == "unsupported" or (kind and is_too_much):
                    self.is_read_whole = False
                elif kind:
                    for member in takewhile(lambda _: self._budget > 0, _members(kind, archive)):
                        yield from self.pieces(member, depth + 1)
        except Exception:  # each format has its own errors for damaged or encrypted content
            self.is_read_whole = False
