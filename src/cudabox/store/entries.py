"""The format of the cache's small entries: a line of JSON, then a line with its checksum."""

import hashlib
import json
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

_LAST_LINE_BYTES = 66  # a checksum between two line ends


def _checksum(path: Path, text: bytes) -> bytes:
    """Hash an entry's name with its text, so that one entry cannot pass for another."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}\n".encode() + text).hexdigest().encode()


def encode(path: Path, value: object) -> bytes:
    text = json.dumps(value).encode()
    return b"%s\n%s\n" % (text, _checksum(path, text))


def decode(path: Path) -> Any:
    """Return an entry's value, or None if it is absent or damaged."""
    with suppress(OSError, UnicodeError):
        text, _, checksum = path.read_bytes().partition(b"\n")
        if checksum.strip() == _checksum(path, text):
            return json.loads(text)
    return None


def is_intact_entry(path: Path) -> bool:
    """Tell whether `encode` wrote this file. A pipe or a huge foreign file is not read through."""
    with suppress(OSError, UnicodeError):
        status = path.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size >= _LAST_LINE_BYTES:
            with path.open("rb") as file:
                file.seek(status.st_size - _LAST_LINE_BYTES)
                if last_line := re.fullmatch(rb"\n([0-9a-f]{64})\n", file.read()):
                    file.seek(0)
                    return last_line[1] == _checksum(path, file.readline().rstrip(b"\n"))
    return False
