"""The first real error in a log: the compiler's or the linker's, not make's report of it."""

import re
from dataclasses import dataclass

from cudabox.logs.log import Line, Log
from cudabox.model.record import Phase

# The file at the start of a compiler's message. Only a source's name is taken to hold spaces.
FILE_AT_START = r"(?:\S+?|[\w./][\w./+ -]*\.(?:cuh?|c|cc|cpp|cxx|h|hpp))"
# What a tool says when it gives up. The first line that is one of these wins.
_DEFINITE: tuple[tuple[Phase | None, str], ...] = (
    ("load", r"error while loading shared libraries|symbol lookup error"),
    ("load", r"\.so[.\d]*: cannot open shared object file|^/\S+: undefined symbol: "),
    ("load", r"version '[^']*' not found \(required by"),
    ("link", r"undefined reference to|multiple definition of|recompile with -fPI[CE]"),
    ("link", r"\bld(\.\w+)?: (error|cannot|unrecognized)|^nvlink\s+(error|fatal)"),
    ("configure", r"^configure: error|^CMake Error|^meson\.build\S*: ERROR"),
    ("compile", rf"^{FILE_AT_START}((:\d+)+|\(\d+\)): (fatal |catastrophic )?error( #[\w-]+)?:"),
    ("compile", r"^(\S*<command-line>|cc1\w*): (fatal )?error:|^ptxas\b.*\b(error|fatal)\s+:"),
    (None, r"^(nvcc|fatbinary)\s+(fatal|error)|^(?!collect2)[\w+./-]+: (fatal )?error:"),
    (None, r": (command )?not found$|\*\*\* No (rule to make|targets)|^\S+:\d+: \*\*\* "),
    ("run", r"Assertion .* failed|^terminate called|Segmentation fault"),
)
_LIKELY = re.compile(
    r"(?i)(?<![\w/.-])((\w*_)?error|\w*(?-i:E)rror|fatal|fail(ed|ure)?"
    r"|cannot|no such file|denied|aborted|panicked|\w*(?-i:E)xception|unable to|could ?n[o']t)"
    r"(?![\w/-]|\.\w)|^F(\d{4})? \S+"  # the last is glog's mark of a fatal error
)
# A traced command, a commit's subject, a test that passes or a count of none may name any error.
_NO_FAULT = re.compile(
    r"^\++ [a-z][\w./-]* |^HEAD is now at |^\[ +(RUN|OK) +\]|^\S+::\S.* PASSED\b| \.\.\. ok$"
    r"|Test +#\d+: .* Passed |^-- (Looking for|Performing Test) |SUMMARY: 0 errors| 0 tests failed"
)
# Lines that only pass a failure on, or that look like one and are not.
_ECHOES = re.compile(
    r"^g?make(\[\d+\])?: (\*\*\* (\[|Waiting)|Leaving|Entering|\[.*\(ignored\))|^collect2:"
    r"|^ninja: build stopped|^FAILED: |^compilation terminated|^\d+ errors? detected"
    r"|\bwarning\b ?(#[\w-]+)?:|\bnote\b ?(#[\w-]+)?:|^checking |^-- |^\d*\s*\|"
    r"|^(CMake )?Warning|^WARNING|^[\w+.-]+: error: linker command failed"
    r"|\bIf you (see|get|encounter|are seeing) "
)
# A logger's mark on a line that is not an error.
_LOW_LEVEL = re.compile(
    r"^(\S+ ){0,3}(\[?[IW](\d{4}|:\w+)?[\] ,]|\W?(level=)?(?i:info|warn(ing)?|debug)\b)|\wWarning: "
)
# Lines about source code, about what might happen, or about a check that a build can do without.
_NO_STATUS = re.compile(
    r"^\S+(:\d+:\d+|\(\d+\)): (warning|note)|^\d*\s*\||\bIf you (see|get|encounter|are seeing) "
    r"|^(raise|assert|if|elif|print|File|warnings\.warn)\b|Unable to register cu|TF-TRT"
    r"|minor version mismatch|version bounds defined|ARCH_LIST is not set| -[DI]\S+ -\w"
)
EXCEPTION = re.compile(
    r"^([\w.]*(Error|Exception)|([a-z_]\w*\.)+[A-Z](?!\w*Warning)\w+): |\bpanicked at "
    r"|^(Assertion|NotImplemented|Memory)Error$",
    re.MULTILINE,
)
LONGEST_EVIDENCE = 500
# Mostly an offset in one of nvcc's temporary files.
_LINKER_PLACE = re.compile(r"^.*: (?=undefined reference to)")
_DEFINITE_PATTERNS = [(phase, re.compile(pattern)) for phase, pattern in _DEFINITE]


@dataclass(frozen=True)
class FirstError:
    line: str
    phase: Phase | None = None


def is_echo(line: Line) -> bool:
    return _ECHOES.search(line.plain) is not None or reports_no_fault(line)


def reports_no_fault(line: Line) -> bool:
    return _NO_FAULT.search(line.plain) is not None


def is_remark(line: Line) -> bool:
    """Tell whether a line is a warning or a report of progress, such as healthy programs print."""
    return is_logged_as_harmless(line) or not _LIKELY.search(line.plain) or not is_status(line)


def is_logged_as_harmless(line: Line) -> bool:
    return _LOW_LEVEL.search(line.plain) is not None


def is_status(line: Line) -> bool:
    """Tell whether a line, be it only a warning, says how things stand on the machine."""
    return _NO_STATUS.search(line.plain) is None


def quoted(line: Line) -> str:
    return _LINKER_PLACE.sub("", line.text).strip()


def definite_error(line: Line) -> FirstError | None:
    phases = (phase for phase, pattern in _DEFINITE_PATTERNS if pattern.search(line.plain))
    return next((FirstError(quoted(line), phase) for phase in phases), None)


def first_error(log: Log) -> FirstError | None:
    """A definite error, else the first line that sounds like one, else the last line."""
    likely = last = None
    for line in (each for each in log.lines[log.start :] if not is_echo(each)):
        if error := definite_error(line):
            return error
        last = FirstError(quoted(line))
        likely = likely or (last if _LIKELY.search(line.plain) else None)
    return likely or last
