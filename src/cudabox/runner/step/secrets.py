"""`secrets`: read when a step starts, and kept out of all that is stored."""

import bz2
import gzip
import lzma
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

from cudabox.context.settings import Settings
from cudabox.engine.masking import MOST_GROWTH, Masker, quoted, spellings
from cudabox.model.errors import CudaboxError, UsageError
from cudabox.model.recipe import Step
from cudabox.model.secrets import revealed
from cudabox.runner.plan.tree import Plan
from cudabox.store.trees import Statuses

# A shorter secret is within many words by chance, so it counts only as a word of its own.
_LEAST_SOUGHT_WITHIN_WORDS = 6
_LEAST_SOUGHT_IN_BINARIES = 4
_WORD_BOUNDARY = re.compile(rb"[\0\s!-/:-@\[-`{-~]?")
_CHUNK = 4 << 20
_DECOMPRESSORS: Mapping[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
# A file may be damaged or encrypted, or only begin as an archive does.
_UNREADABLE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def require_secrets(plan: Plan, settings: Settings) -> None:
    """Raise if a step that will run needs a secret that is not set.

    Offline, a fetch step does not, nor without GPUs what needs them.
    """
    has_gpus = settings.gpus != "none"
    paths = (takewhile(lambda node: has_gpus or not node.step.gpu, path) for path in plan.paths)
    for node in dict.fromkeys(node for path in paths for node in path):
        if not (node.step.fetch and settings.offline):
            read_secrets(node.step, UsageError)
            revealed(" ".join(node.variables.values()))


def read_secrets(step: Step, error: type[CudaboxError] = CudaboxError) -> dict[str, str]:
    """An empty one is missing: that is what a CI service gives to a fork's job."""
    if missing := [name for name in step.secrets if not os.environ.get(name, "").strip()]:
        raise error(
            f"step `{step.name}` needs {', '.join(f'${name}' for name in missing)}",
            hint=f"set {'them' if missing[1:] else 'it'} in the environment that cudabox runs in",
            where=step.where,
        )
    return {name: os.environ[name] for name in step.secrets}


def _contents(path: Path) -> Iterator[IO[bytes]]:
    """Yield the file, and then what it holds in compressed form."""
    with path.open("rb") as file:
        yield file
        file.seek(0)
        start = file.read(8)
    for magic, module in _DECOMPRESSORS.items():
        if start.startswith(magic):
            with module.open(path) as content:
                yield content
    if start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if member.compress_type != zipfile.ZIP_STORED:
                    with archive.open(member) as content:
                        yield content


def _is_whole_word(match: re.Match[bytes]) -> bool:
    text, (start, end) = match.string, match.span()
    neighbours = (text[max(0, start - 1) : start], text[end : end + 1])
    return all(map(_WORD_BOUNDARY.fullmatch, neighbours))


@dataclass(frozen=True)
class Secrets:
    """The secrets that one run of a step was given."""

    labels: Mapping[str, str] = field(repr=False)  # for each value, what to call it
    # These only look like secrets. They are masked, but a file that holds one is no fault.
    guessed: Collection[str] = field(default=(), repr=False)

    @cached_property
    def _values(self) -> dict[bytes, str]:
        return {os.fsencode(e.strip()): label for e, label in self.labels.items() if e.strip()}

    @property
    def masked(self) -> frozenset[bytes]:
        return frozenset({*self._values, *(os.fsencode(e.strip()) for e in self.guessed)} - {b""})

    def mask(self, text: str) -> str:
        masker = Masker(self.masked)
        return os.fsdecode(masker.feed(os.fsencode(text)) + masker.finish())

    def _in_text(self, text: bytes) -> str | None:
        for value, label in self._values.items():
            if len(value) < _LEAST_SOUGHT_IN_BINARIES and b"\0" in text:
                continue
            # Of several lines only the longest: a key's first line is in every TLS library.
            line = max(map(bytes.strip, value.splitlines()), key=len)
            for pattern in {*spellings(value), quoted(line)}:
                for match in pattern.finditer(text):
                    if len(line) >= _LEAST_SOUGHT_WITHIN_WORDS or _is_whole_word(match):
                        return label
        return None

    def _in_file(self, path: Path, mode: int) -> str | None:
        if not mode & stat.S_IRUSR:
            path.chmod(stat.S_IMODE(mode) | stat.S_IRUSR)
        overlap = MOST_GROWTH * max(map(len, self._values))
        with suppress(*_UNREADABLE):
            for content in _contents(path):
                last = b""
                for chunk in iter(partial(content.read, _CHUNK), b""):
                    if label := self._in_text(last + chunk):
                        return label
                    last = chunk[-overlap:]
        return None

    def found(self, folder: Path, statuses: Statuses) -> Iterator[tuple[str, str]]:
        """Those of the folder's entries that hold one, and which."""
        for name, status in sorted(statuses.items()) if self._values else ():
            label = self._in_text(os.fsencode(os.path.basename(name)))
            if stat.S_ISLNK(status.st_mode):
                label = label or self._in_text(os.fsencode(os.readlink(folder / name)))
            elif stat.S_ISREG(status.st_mode):
                label = label or self._in_file(folder / name, status.st_mode)
            if label:
                yield name, label
