"""A step's `secrets`: read them from the environment, and find them in files before storing."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from cudabox.context.settings import Settings
from cudabox.engine.masking import MOST_GROWTH, Masker, quoted, spellings
from cudabox.model.errors import CudaboxError, UsageError
from cudabox.model.recipe import Step
from cudabox.model.secrets import revealed
from cudabox.model.wording import listed
from cudabox.runner.plan.tree import Plan
from cudabox.runner.step.packed_files import PackedFile
from cudabox.store.trees import Status, Statuses

# A shorter secret occurs inside many words by chance, so it counts only as a whole word.
_MIN_LENGTH_INSIDE_WORDS = 6
_MIN_LENGTH_IN_BINARIES = 4
_WORD_BOUNDARY = re.compile(rb"[\0\s!-/:-@\[-`{-~]?")  # NUL, space, punctuation or the edge


def require_secrets(plan: Plan, settings: Settings) -> None:
    """Raise if a step that will run needs a secret that is not set.

    A fetch step will not run offline, nor a GPU step or a later one under `--gpus none`.
    """
    has_gpus = settings.gpus != "none"
    paths = (takewhile(lambda node: has_gpus or not node.step.gpu, path) for path in plan.paths)
    for node in dict.fromkeys(node for path in paths for node in path):
        if not (node.step.fetch and settings.offline):
            read_secrets(node.step, UsageError)
            revealed(" ".join(node.variables.values()))  # raises if a hidden value is unavailable


def read_secrets(step: Step, error: type[CudaboxError] = CudaboxError) -> dict[str, str]:
    """Return a step's secrets. An empty one counts as missing: CI gives forks empty secrets."""
    if missing := [name for name in step.secrets if not os.environ.get(name, "").strip()]:
        pronoun = "it" if len(missing) == 1 else "them"
        raise error(
            f"step `{step.name}` needs {', '.join(f'${name}' for name in missing)}",
            hint=f"set {pronoun} in the environment that cudabox runs in",
            where=step.where,
        )
    return {name: os.environ[name] for name in step.secrets}


def _is_whole_word(match: re.Match[bytes]) -> bool:
    text, (start, end) = match.string, match.span()
    neighbours = (text[max(0, start - 1) : start], text[end : end + 1])
    return all(map(_WORD_BOUNDARY.fullmatch, neighbours))


@dataclass(frozen=True)
class Secrets:
    """The secrets that one run of a step was given."""

    labels: Mapping[str, str] = field(repr=False)  # for each value, what to call it
    # Values that only look like secrets. They are masked in logs, but allowed in files.
    guessed: Collection[str] = field(default=(), repr=False)
    note: Callable[[str], None] = lambda text: None

    @cached_property
    def _by_value(self) -> dict[bytes, str]:
        stripped = {os.fsencode(value.strip()): label for value, label in self.labels.items()}
        return {value: label for value, label in stripped.items() if value}

    @property
    def masked(self) -> frozenset[bytes]:
        guessed = {os.fsencode(value.strip()) for value in self.guessed}
        return frozenset({*self._by_value, *guessed} - {b""})

    def mask(self, text: str) -> str:
        masker = Masker(self.masked)
        return os.fsdecode(masker.feed(os.fsencode(text)) + masker.finish())

    def _label_in_text(self, text: bytes) -> str | None:
        for value, label in self._by_value.items():
            if len(value) < _MIN_LENGTH_IN_BINARIES and b"\0" in text:
                continue
            # Of a multi-line secret, seek the longest line: a key's first is in every TLS library.
            line = max(map(bytes.strip, value.splitlines()), key=len)
            for pattern in {*spellings(value), quoted(line)}:
                for match in pattern.finditer(text):
                    if len(line) >= _MIN_LENGTH_INSIDE_WORDS or _is_whole_word(match):
                        return label
        return None

    def _label_in_file(self, path: Path, status: Status, unsearched: list[str]) -> str | None:
        """Return the label of a secret in the file. Add a file not fully read to `unsearched`."""
        if not status.st_mode & stat.S_IRUSR:
            path.chmod(stat.S_IMODE(status.st_mode) | stat.S_IRUSR)
        packed = PackedFile(status.st_size, overlap=MOST_GROWTH * max(map(len, self._by_value)))
        with path.open("rb") as file:
            label = next(filter(None, map(self._label_in_text, packed.pieces(file))), None)
        if not (label or packed.is_read_whole):
            unsearched.append(self.mask(path.name))
        return label

    def found(self, folder: Path, statuses: Statuses) -> Iterator[tuple[str, str]]:
        """Yield the name of each of the folder's entries that holds a secret, with its label."""
        if not self._by_value:
            return
        unsearched: list[str] = []
        for name, status in sorted(statuses.items()):
            label = self._label_in_text(os.fsencode(os.path.basename(name)))
            if stat.S_ISLNK(status.st_mode):
                label = label or self._label_in_text(os.fsencode(os.readlink(folder / name)))
            elif stat.S_ISREG(status.st_mode):
                label = label or self._label_in_file(folder / name, status, unsearched)
            if label:
                yield name, label
        if unsearched:
            why = "an archive is damaged, encrypted, too deep, too large or of an unsupported kind"
            self.note(f"could not search all of {listed(unsearched)} for secrets: {why}")
