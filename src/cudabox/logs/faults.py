"""Every fault of a build that its log shows, so that two tries can be compared."""

import itertools
import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from cudabox.logs.first_error import _DEFINITE_PATTERNS, is_echo, quoted
from cudabox.logs.log import Log
from cudabox.model.record import Phase

Kind = Phase | Literal["other"]

_QUOTED = re.compile(r"""['"]([^'"]+)['"]""")
_PLACE = re.compile(r"^.*?\b(?:error|fatal)\b[^:]*: ")
_PATH = re.compile(r"(?:[A-Za-z]:)?[\w.+~<>$-]*(?:[/\\][\w.+~<>$-]+)+")
_VOLATILE = re.compile(r"\b(?:0x[0-9a-f]+|tmpxft\w+|cc\w{6}(?=\.)|\d+(?:\.\d+)*)\b")
# gcc and clang write `a.cpp:3:5: `, and nvcc's front end writes `a.cu(3): `.
_SOURCE_FILE = re.compile(r"(\S+?)(?::\d+(?::\d+)?|\(\d+\)): ")
_FROM_CUDA_CODE = re.compile(
    r"^\S+(\.cuh?:[\d:]+|\(\d+\):) (fatal |catastrophic )?error|^(ptxas|nvlink)\b.*\b(error|fatal)"
    r"|^nvcc fatal\s*: Unsupported gpu|^(In file included )?from \S+\.cu:\d"
)


@dataclass(frozen=True)
class Fault:
    """One error. It has no line number, since a patch moves the lines."""

    kind: Kind
    words: str
    file: str = ""  # the name of the source file, if it is a compiler's error
    repeat: int = 0  # how many errors like it come before it in that file


def faults_in(log: Log) -> frozenset[Fault]:
    """Return a fault for each error. One that the log repeats word for word counts once."""
    lines = {quoted(line): line for line in log.lines[log.start :] if not is_echo(line)}
    counts: Counter[tuple[Kind, str, str]] = Counter()
    for text, line in lines.items():
        phases = (phase for phase, pattern in _DEFINITE_PATTERNS if pattern.search(line.plain))
        for phase in itertools.islice(phases, 1):
            kind: Kind = phase or "other"
            place = _SOURCE_FILE.match(line.plain) if kind == "compile" else None
            counts[kind, essence(text), posixpath.basename(place[1]) if place else ""] += 1
    return frozenset(
        Fault(kind, words, file, repeat)
        for (kind, words, file), count in counts.items()
        for repeat in range(count if file else 1)
    )


def fails_in_cuda_code(log: Log) -> bool:
    """Tell whether an error is in a CUDA file, or comes from a tool for device code."""
    errors = (line for line in log.lines[log.start :] if not is_echo(line))
    return any(_FROM_CUDA_CODE.search(line.plain) for line in errors)


def essence(line: str) -> str:
    """Return an error's words, less its place, its folders and its numbers."""
    line = _PLACE.sub("", line.translate(str.maketrans("`\u2018\u2019", "'''")))
    line = _PATH.sub(lambda path: posixpath.basename(path[0].replace("\\", "/")), line)
    line = _QUOTED.sub(r"'\1'", re.sub(r"(?<=\w)_v\d\b", "", line))
    return " ".join(_VOLATILE.sub("N", line).split())
