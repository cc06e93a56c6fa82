"""A log as its tools wrote it, less what terminals, CI systems and forums add."""

import codecs
import io
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path
from typing import IO

from cudabox.logs.line import ESCAPE, cleaned, line_of
from cudabox.logs.line import Line as Line
from cudabox.logs.wrapping import beside_pieces, is_cut, readings, rejoined, unescaped

_LONGEST_LINE = 4000
# Past this many lines, only those near a line that may tell of a fault are kept, and the last ones.
_FIRST_LINES = 10_000
_LAST_LINES = 300
_LINES_AROUND_A_FAULT = 30
_CONTEXT = 6
_BATCH = 1000

_WORDS_OF_AN_ERROR = (
    *("error:", "error :", "error #", "_error_", "fatal", "undefined ref", "undefined sym"),
    *("cannot find", "cannot open", "not found", "no such"),
)
_WORDS_OF_TROUBLE = (
    *("error", "fatal", "fail", "not ", "n't ", "unable", "undefined", "unsupported", "no "),
    *("killed", "relocation", "multiple def", "mismatch", "insufficient", "invalid", "illegal"),
    *("assert", " fault", "denied", "missing", "driver", "out of mem", "in your path", "_status_"),
)
# So many lines are kept for each, in turn. Chatter may use up the first, and leaves the second.
_ALLOWANCES = ((_WORDS_OF_TROUBLE, 4000), (_WORDS_OF_AN_ERROR, 6000))
_FAILS = re.compile(r"(?i)(?<![\w=/-])(error|fatal|fail|cannot|undefined|not found|no such)")
_IGNORED_BY_MAKE = re.compile(r"^g?make(\[\d+\])?: .*Error \d+ \(ignored\)")
_FAILED_IN_MAKE = re.compile(r"^g?make(\[\d+\])?: \*\*\* \[.*Error \d+$")


class Log:
    def __init__(self, stream: IO[bytes]) -> None:
        self._as_read = list(_select(_read(stream)))
        joined = rejoined(self._as_read, is_bold=True) if is_cut(self._as_read) else ()
        self.lines = list(_join_cmake_errors(beside_pieces(joined, self._as_read)))

    def readings(self) -> Iterator["Log"]:
        """Yield each way to read a log that may be wrapped or escaped, the likeliest first."""
        if len(self.lines) > _BATCH:
            yield self
            return
        texts, as_read = [line.text for line in self._as_read], self._as_read
        if (opened := list(map(unescaped, texts))) != texts:
            as_read = Log(io.BytesIO("\n".join(opened).encode()))._as_read
        for lines in readings(as_read):
            reading = Log(io.BytesIO())
            reading.lines = list(_join_cmake_errors(lines))
            yield reading

    @classmethod
    def read(cls, path: Path) -> "Log":
        with path.open("rb") as file:
            return cls(file)

    @cached_property
    def plain(self) -> str:
        return "\n".join(line.plain for line in self.lines)

    @cached_property
    def start(self) -> int:
        """Where to look for the fault: after the last error that make was told to ignore.

        With `-k` or `-j`, make goes on after a target has failed. What it ignores then is too late.
        """
        before = takewhile(lambda line: not _FAILED_IN_MAKE.match(line.plain), self.lines)
        ignored = [n for n, line in enumerate(before) if _IGNORED_BY_MAKE.match(line.plain)]
        rest = self.lines[ignored[-1] + 1 :] if ignored else ()
        return ignored[-1] + 1 if any(_FAILS.search(line.plain) for line in rest) else 0

    def following(self, at: int, count: int = _CONTEXT) -> list[Line]:
        return self.lines[at + 1 : at + 1 + count]


def _encoding(start: bytes) -> str:
    if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) and 0 in start:
        return "utf-16"
    for name, zeros in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        # A rotated log may begin with a run of NULs, which are in every place and not every other.
        if zeros.count(0) > len(start) * 0.4 and start.count(0) < 1.5 * zeros.count(0):
            return name
    return "utf-8-sig"


def decoded(content: bytes) -> str:
    return content.decode(_encoding(content[:200]), "replace")


def _read(stream: IO[bytes]) -> Iterator[str]:
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    text = io.TextIOWrapper(buffered, _encoding(buffered.peek(200)[:200]), "replace")
    return iter(partial(text.readline, _LONGEST_LINE), "")


def _select(lines: Iterator[str]) -> Iterator[Line]:
    yield from map(cleaned, range(1, _FIRST_LINES + 1), lines)
    passed: deque[tuple[int, str]] = deque(maxlen=_LAST_LINES)
    allowances = itertools.chain.from_iterable(itertools.starmap(itertools.repeat, _ALLOWANCES))
    words, read, wanted_until = next(allowances), _FIRST_LINES, 0
    while batch := list(itertools.islice(lines, _BATCH)):
        first, read = read + 1, read + len(batch)
        # Most of a huge log is passed over without a look at each line.
        if not words or (first > wanted_until and not may_tell("".join(batch), words)):
            passed.extend(enumerate(batch[-_LAST_LINES:], max(first, read - _LAST_LINES + 1)))
            continue
        for number, raw in enumerate(batch, first):
            passed.append((number, raw))
            if "warning" not in raw and may_tell(raw, words):
                wanted_until = number + _LINES_AROUND_A_FAULT
            if number <= wanted_until and words:
                for each in list(passed)[-_LINES_AROUND_A_FAULT - 1 :]:
                    words = next(allowances, ())
                    yield cleaned(*each)
                passed.clear()
    yield from itertools.starmap(cleaned, passed)


def may_tell(text: str, words: Sequence[str] = _WORDS_OF_TROUBLE) -> bool:
    """Tell quickly whether a text has a word that messages about a fault have."""
    if not text.isascii() or "\x1b" in text or "^[" in text:
        text = ESCAPE.sub("", text).replace("\u00a0", " ")
    return any(map(text.lower().replace("-werror", "").__contains__, words))


def _join_cmake_errors(lines: Iterable[Line]) -> Iterator[Line]:
    """CMake's first line says only where. The others stay too, for the errors that they quote."""
    kept = [line for line in lines if line.plain]
    for at, line in enumerate(kept):
        if line.plain.startswith("CMake Error"):
            depth = len(line.text) - len(line.text.lstrip())
            block = [line]
            for other in kept[at + 1 : at + 6]:
                is_announced = len(block) == 1 or block[-1].plain == "Missing variable is:"
                if not (other.text[: depth + 1].isspace() or is_announced):
                    break
                block.append(other)
            text = " ".join(" ".join(each.text for each in block).split())
            line = line_of(line.number, text)
        yield line
