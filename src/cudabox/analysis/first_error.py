"""The first real error in a log: the compiler's or the linker's, not make's report of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cudabox.model.record import Phase

_LONGEST_LINE = 2000
_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")

# What a tool says when it gives up. The first line that is one of these wins.
_DEFINITE: tuple[tuple[Phase | None, str], ...] = (
    ("load", r"error while loading shared libraries|symbol lookup error"),
    ("load", r"\.so[.\d]*: cannot open shared object file|^/\S+: undefined symbol: "),
    ("load", r"version `[^']*' not found \(required by"),
    ("link", r"undefined reference to|multiple definition of|recompile with -fPI[CE]"),
    ("link", r"\bld(\.\w+)?: (error|cannot|unrecognized)|^nvlink\s+(error|fatal)"),
    ("configure", r"^configure: error|^CMake Error|^meson\.build\S*: ERROR"),
    (
        "compile",
        r"^\S[^\s]*(:\d+|\(\d+\)|<command-line>): (fatal |catastrophic )?error( #[\w-]+)?:",
    ),
    ("compile", r"^(<command-line>|cc1\w*): (fatal )?error:|^ptxas\b.*\b(error|fatal)\s+:"),
    (None, r"^(nvcc|fatbinary)\s+(fatal|error)|^(?!collect2)[\w+./-]+: (fatal )?error:"),
    (None, r": (command )?not found$|\*\*\* No (rule to make|targets)|^\S+:\d+: \*\*\* "),
    ("run", r"Assertion .* failed|^terminate called|Segmentation fault"),
)
_LIKELY = re.compile(
    r"(?i)(?<![\w/.-])(\w*error|fatal|fail(ed|ure)?|cannot|no such file|denied|aborted)"
    r"(?![\w/-]|\.\w)"
)
# Lines that only pass a failure on, or that look like one and are not.
_ECHOES = re.compile(
    r"^g?make(\[\d+\])?: (\*\*\* (\[|Waiting)|Leaving|Entering|\[.*\(ignored\))|^collect2:"
    r"|^ninja: build stopped|^FAILED: |^compilation terminated|^\d+ errors? detected"
    r"|\b[Ww]arning\b ?(#[\w-]+)?:|\bnote\b ?(#[\w-]+)?:|^checking |^-- |^\s*\d*\s\|"
)
# Mostly an offset in one of nvcc's temporary files.
_LINKER_PLACE = re.compile(r"^.*: (?=undefined reference to)")
_IGNORED_BY_MAKE = re.compile(r"^g?make(\[\d+\])?: .*Error \d+ \(ignored\)")
_DEFINITE_PATTERNS = [(phase, re.compile(pattern)) for phase, pattern in _DEFINITE]


@dataclass(frozen=True)
class FirstError:
    line: str
    phase: Phase | None = None


def _lines(log: Path) -> Iterator[str]:
    with log.open(encoding="utf-8", errors="replace") as file:
        while line := file.readline(_LONGEST_LINE):
            yield _ESCAPE.sub("", line).rstrip()


def first_error(log: Path) -> FirstError | None:
    """A definite error, else the first line that sounds like one, else the last line."""
    definite = likely = last = None
    lines = _lines(log)
    for line in lines:
        if _IGNORED_BY_MAKE.search(line):
            definite = likely = None
        elif definite or not line.strip() or _ECHOES.search(line):
            continue
        elif phases := [phase for phase, pattern in _DEFINITE_PATTERNS if pattern.search(line)]:
            # CMake's first line says only where.
            said = f"{line} {next(lines, '').strip()}" if line.startswith("CMake Error") else line
            definite = FirstError(_LINKER_PLACE.sub("", said).strip(), phases[0])
        else:
            last = FirstError(line.strip())
            likely = likely or (last if _LIKELY.search(line) else None)
    return definite or likely or last
