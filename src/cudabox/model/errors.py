"""Errors and exit codes. A failed step is data; an exception means that cudabox cannot go on."""

import difflib
import errno
from collections.abc import Iterable
from enum import IntEnum

from cudabox.model.addresses import safe_to_show

_LONGEST_WORD = 500  # difflib's time grows with the square of the length
_MOST_CHOICES = 50


class ExitCode(IntEnum):
    AS_EXPECTED = 0
    UNEXPECTED = 1
    USAGE = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


class CudaboxError(Exception):
    """An error for the user: what is wrong (`message`), `where`, and what to do (`hint`)."""

    exit_code = ExitCode.INCOMPLETE

    def __init__(self, message: str, *, hint: str | None = None, where: str | None = None) -> None:
        self.message = safe_to_show(message)
        self.hint = hint and safe_to_show(hint)
        self.where = where and safe_to_show(where)
        super().__init__(self.message)

    def __str__(self) -> str:
        return ": ".join(part for part in (self.where, self.message, self.hint) if part)


class UsageError(CudaboxError):
    """The recipe, a setting or the command line is wrong. Nothing ran."""

    exit_code = ExitCode.USAGE


class UnavailableError(CudaboxError):
    """A toolkit, package or source cannot be obtained."""


class NetworkError(UnavailableError):
    """A server could not be reached, so it is unknown whether it has the file."""


class GoneError(UnavailableError):
    """A server was asked for a certain file or image, and does not have it."""


class EngineError(CudaboxError):
    """The sandbox did not work, so nothing is known about the command in it."""


class NoSuchEngineError(EngineError):
    """The engine is not installed here, or not for this user."""


class UnfitGpuError(CudaboxError):
    """The GPU here cannot serve this toolchain, so its GPU steps do not run."""


class Cancelled(Exception):
    """The run was told to stop."""


def closest(word: str, choices: Iterable[str]) -> str | None:
    if len(word) > _LONGEST_WORD:
        return None
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return the hint for a word that is none of the choices: the closest one, or a list."""
    choices = list(choices)
    if match := closest(word, choices):
        return f"did you mean `{match}`?"
    if len(choices) > _MOST_CHOICES:
        choices[_MOST_CHOICES:] = [f"and {len(choices) - _MOST_CHOICES:,} more"]
    return "choose from " + ", ".join(choices) if choices else "there is none to choose from"


def describe(error: Exception) -> str:
    """Return one line for the user about an error of cudabox or of this machine."""
    if isinstance(error, CudaboxError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = f"{error.filename2 or error.filename}: " if error.filename else ""
        return f"{where}the disk is full: free some space, or move CUDABOX_CACHE"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return safe_to_show(f"internal error, please report it: {type(error).__name__}: {error}")
