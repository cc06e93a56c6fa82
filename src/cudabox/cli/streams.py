"""Standard output and error that survive a closed pipe, and pass no commands to a CI service."""

import errno
import io
import os
import re
import sys
from typing import Any

# GitHub and Azure obey `##[...]` anywhere in a line, and GitHub `::name::` at its start.
_COMMAND_ANYWHERE = re.compile(r"##(?=(vso)?\[)")
_COMMAND_AT_START = re.compile(r"(?m)^([^\S\n]*):(?=:[\w-]+( .*)?::)")


class _PipeTolerantFile(io.FileIO):
    def write(self, data: Any, /) -> int:
        """Ignore a reader that has gone, so that the run still writes its reports."""
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):  # a closed pipe, or terminal
                raise
            return len(data)


class _CiSafeStream(io.TextIOWrapper):
    def write(self, text: str, /) -> int:
        super().write(without_ci_commands(text))
        return len(text)


def replace_standard_streams(encoding: str | None) -> None:
    for number, old in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if old is None:  # closed at start; fill it, or the next opened file gets its number
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            os.set_inheritable(number, True)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)))
    sys.stdout, sys.stderr = (
        _CiSafeStream(
            io.BufferedWriter(_PipeTolerantFile(number, "w", closefd=False)),
            encoding or (old.encoding if old else "utf-8"),
            errors="backslashreplace",
            line_buffering=True,
        )
        for number, old in ((1, sys.stdout), (2, sys.stderr))
    )


def without_ci_commands(text: str) -> str:
    """Break up what a CI service would take for a command, if the text may reach its log."""
    is_in_job = os.environ.get("GITHUB_ACTIONS") or os.environ.get("TF_BUILD")
    if not is_in_job:
        return text
    if text.startswith("{"):  # in JSON, an escape does it without changing the value
        return _COMMAND_ANYWHERE.sub(r"#\\u0023", text)
    return _COMMAND_AT_START.sub(r"\1: ", _COMMAND_ANYWHERE.sub("## ", text))
