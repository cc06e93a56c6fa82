"""Lists a build log's errors ("faults") in a normal form, so that two builds can be compared."""

import io
import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from cudabox.knowledge.providers import Missing
from cudabox.logs.first_error import FILE_AT_START, definite_error, is_echo, quoted
from cudabox.logs.log import Line, Log
from cudabox.logs.missing import missing_in

# The kinds are in the order in which a build meets them: a compiler reads options before headers.
Kind = Literal["other", "configure", "option", "include", "compile", "link", "load", "run"]

_QUOTED = re.compile(r"""['"]([^'"]+)['"]""")
_LOCATION_PREFIX = re.compile(r"^.*?\b(?:error|fatal)\b[^:]*: ")  # `a.cu(3): error #20: `
_PATH = re.compile(r"(?:[A-Za-z]:)?[\w.+~<>$-]*(?:[/\\][\w.+~<>$-]+)+")
# Addresses, the names of nvcc's and gcc's temporary files, and numbers.
_VOLATILE = re.compile(r"\b(?:0x[0-9a-f]+|tmpxft\w+|cc\w{6}(?=\.)|\d+(?:\.\d+)*)\b")
_API_VERSION = re.compile(r"\b((?:cu|nv)\w+)_v\d\b")  # NVIDIA's macros add it to a function's name
# gcc and clang write `a.cpp:3:5: `, and nvcc's front end writes `a.cu(3): `.
_SOURCE_FILE = re.compile(rf"({FILE_AT_START})(?::\d+(?::\d+)?|\(\d+\)): ")
_FROM_CUDA_CODE = re.compile(
    rf"^({FILE_AT_START}\(\d+\):|\S+\.cuh?:[\d:]+) (fatal |catastrophic )?error"
    r"|^ptxas \S*tmpxft.*error"
    r"|^nvcc fatal\s*: Unsupported gpu|^(In file included )?from \S+\.cu:\d"
    r"|crt/host_config\.h:[\d:]+ error|^CMake Error at \S*CMake(Test|Determine)CUDACompiler"
)
_SOMETHING_IS_ABSENT = re.compile(
    r"(?i)no such file|not found|(could not|cannot|can't|unable to) (find|open|locate|cd)"
    r"|no rule to make target|no makefile found|does not (exist|appear to contain)"
    r"|permission denied|not a git repository|is not set|exit code 12[67]\b"
)
_COMPILED_FILE = re.compile(r"([\w.+-]+\.(?:cu|c|cc|cpp|cxx))[\"']?(?:\s|$)")


@dataclass(frozen=True)
class Fault:
    """One error. It has no line number, since a patch moves the lines."""

    kind: Kind
    words: str  # the message, as `essence` normalises it
    file: str = ""  # the name of the source file, if it is a compiler's error
    repeat: int = 0  # how many errors like it come before it in that file


def faults_in(log: Log) -> frozenset[Fault]:
    """Return a fault for each error. One that the log repeats word for word counts once."""
    lines = {quoted(line): line for line in log.lines[log.start :] if not is_echo(line)}
    counts: Counter[tuple[Kind, str, str]] = Counter()
    for text, line in lines.items():
        if kind := _kind_of(line):
            place = _SOURCE_FILE.match(line.plain) if kind in ("include", "compile") else None
            counts[kind, essence(text), posixpath.basename(place[1]) if place else ""] += 1
    return frozenset(
        Fault(kind, words, file, repeat)
        for (kind, words, file), count in counts.items()
        for repeat in range(count if file else 1)
    )


def _kind_of(line: Line) -> Kind | None:
    error = definite_error(line)
    if error is None:
        return None
    if error.phase == "compile" and tells_of_absence(line.plain):
        return "include"
    if re.match(r"nvcc\s+fatal|<command-line>|cc1", line.plain):
        return "option"
    return error.phase or "other"


def missing_in_text(error: str) -> list[Missing]:
    return missing_in(Log(io.BytesIO(error.encode(errors="replace"))))


def tells_of_absence(error: str) -> bool:
    """Tell whether an error says that a file, program or setting is missing or inaccessible."""
    return _SOMETHING_IS_ABSENT.search(error) is not None


def is_from_cuda_code(error: str) -> bool:
    """Tell whether an error is in a CUDA file, or comes from a tool for device code."""
    return _FROM_CUDA_CODE.search(error) is not None


def failing_commands(log: Log) -> list[list[str]]:
    """Return each compile command in the log whose source file has a message, split into words."""
    return [
        line.plain.split()
        for line in log.lines
        if " -c " in line.plain or " -o " in line.plain
        if any(
            f"{name}:" in log.plain or f"{name}(" in log.plain
            for name in _COMPILED_FILE.findall(line.plain)
        )
    ]


def essence(line: str) -> str:
    """Normalise an error line: drop its location and folders, and replace each number with N."""
    line = _LOCATION_PREFIX.sub("", line.translate(str.maketrans("`\u2018\u2019", "'''")))
    line = _PATH.sub(lambda path: posixpath.basename(path[0].replace("\\", "/")), line)
    line = _QUOTED.sub(r"'\1'", _API_VERSION.sub(r"\1", line))
    return " ".join(_VOLATILE.sub("N", line).split())
