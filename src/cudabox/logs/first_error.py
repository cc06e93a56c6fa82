"""Classifies log lines, and finds the first real error: the compiler's, not make's echo of it."""

import re
from dataclasses import dataclass

from cudabox.logs.log import Line, Log
from cudabox.model.record import Phase

# The file at the start of a compiler's message. Only a source file's name may contain spaces.
FILE_AT_START = r"(?:\S+?|[\w./][\w./+ -]*\.(?:cuh?|c|cc|cpp|cxx|h|hpp))"
# The messages with which tools give up, and the phase of each. The first matching row wins.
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
# Words that suggest an error, unless they are part of a path or an option.
_ERROR_WORDS = re.compile(
    r"(?i)(?<![\w/.-])((\w*_)?error|\w*(?-i:E)rror|fatal|fail(ed|ure)?"
    r"|cannot|no such file|denied|aborted|panicked|\w*(?-i:E)xception|unable to|could ?n[o']t)"
    r"(?![\w/-]|\.\w)|^F(\d{4})? \S+"  # the last is glog's mark of a fatal error
)
# These may contain "error" harmlessly: traced commands, commit subjects, passing tests, "0 errors".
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
# A logger's mark of a level below error, such as `INFO`, `level=warn` or glog's `W0412`.
_HARMLESS_LOG_LEVEL = re.compile(
    r"^(\S+ ){0,3}(\[?[IW](\d{4}|:\w+)?[\] ,]|\W?(level=)?(?i:info|warn(ing)?|debug)\b)|\wWarning: "
)
# Lines that quote source code, warn of what might happen, or report an optional check.
_NO_STATUS = re.compile(
    r"^\S+(:\d+:\d+|\(\d+\)): (warning|note)|^\d*\s*\||\bIf you (see|get|encounter|are seeing) "
    r"|^(raise|assert|if|elif|print|File|warnings\.warn)\b|Unable to register cu|TF-TRT"
    r"|minor version mismatch|version bounds defined|ARCH_LIST is not set| -[DI]\S+ -\w"
)
# A Python exception, such as `torch.OutOfMemoryError: `, or a Rust panic.
EXCEPTION = re.compile(
    r"^([\w.]*(Error|Exception)|([a-z_]\w*\.)+[A-Z](?!\w*Warning)\w+): |\bpanicked at "
    r"|^(Assertion|NotImplemented|Memory)Error$",
    re.MULTILINE,
)
LONGEST_EVIDENCE = 500  # characters of a line that a diagnosis quotes
# The location of an undefined reference is mostly an offset in one of nvcc's temporary files.
_LINKER_PLACE = re.compile(r"^.*: (?=undefined reference to)")
_DEFINITE_PATTERNS = [(phase, re.compile(pattern)) for phase, pattern in _DEFINITE]


@dataclass(frozen=True)
class FirstError:
    line: str
    phase: Phase | None = None


def is_echo(line: Line) -> bool:
    """Tell whether a line cannot be the root error: it passes a failure on, or reports none."""
    return _ECHOES.search(line.plain) is not None or reports_no_fault(line)


def reports_no_fault(line: Line) -> bool:
    return _NO_FAULT.search(line.plain) is not None


def is_remark(line: Line) -> bool:
    """Tell whether a line is a warning or a report of progress, such as healthy programs print."""
    return is_logged_as_harmless(line) or not _ERROR_WORDS.search(line.plain) or not is_status(line)


def is_logged_as_harmless(line: Line) -> bool:
    return _HARMLESS_LOG_LEVEL.search(line.plain) is not None


def is_status(line: Line) -> bool:
    """Tell whether a line, even a warning, may report the actual state of the machine."""
    return _NO_STATUS.search(line.plain) is None


def quoted(line: Line) -> str:
    """Return the text with which a line is quoted as evidence."""
    return _LINKER_PLACE.sub("", line.text).strip()


def definite_error(line: Line) -> FirstError | None:
    for phase, pattern in _DEFINITE_PATTERNS:
        if pattern.search(line.plain):
            return FirstError(quoted(line), phase)
    return None


def first_error(log: Log) -> FirstError | None:
    """Return the first definite error, else the first line that suggests one, else the last."""
    likely = last = None
    for line in (each for each in log.lines[log.start :] if not is_echo(each)):
        if error := definite_error(line):
            return error
        last = FirstError(quoted(line))
        if not likely and _ERROR_WORDS.search(line.plain):
            likely = last
    return likely or last
