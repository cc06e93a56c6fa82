"""Reads a log into cleaned lines: decodes it, rejoins wrapped lines, and thins out a huge log."""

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
from cudabox.logs.wrapping import is_hard_wrapped, readings, rejoined, unescaped, with_pieces

_LONGEST_LINE = 4000
# Past this many lines, only those near a likely error are kept, and the last ones.
_FIRST_LINES = 10_000
_LAST_LINES = 300
_LINES_AROUND_AN_ERROR = 30
_BATCH = 1000
_MOST_LINES_TO_REREAD = 1000
_BYTES_TO_SNIFF = 200

_WORDS_OF_AN_ERROR = (
    *("error:", "error :", "error #", "_error_", "fatal", "undefined ref", "undefined sym"),
    *("cannot find", "cannot open", "not found", "no such"),
)
_WORDS_OF_TROUBLE = (
    *("error", "fatal", "fail", "not ", "n't ", "unable", "undefined", "unsupported", "no "),
    *("killed", "relocation", "multiple def", "mismatch", "insufficient", "invalid", "illegal"),
    *("assert", " fault", "denied", "missing", "driver", "out of mem", "in your path", "_status_"),
)
# Up to 4,000 further lines are kept near any word of trouble, and then 6,000 near the words of an
# error only. So a noisy log cannot use up the whole allowance before its real error.
_ALLOWANCES = ((_WORDS_OF_TROUBLE, 4000), (_WORDS_OF_AN_ERROR, 6000))
_FAILS = re.compile(r"(?i)(?<![\w=/-])(error|fatal|fail|cannot|undefined|not found|no such)")
_IGNORED_BY_MAKE = re.compile(r"^g?make(\[\d+\])?: .*Error \d+ \(ignored\)")
_FAILED_IN_MAKE = re.compile(r"^g?make(\[\d+\])?: \*\*\* \[.*Error \d+$")


class Log:
    """A log's `lines`. Each has its `text` to show, and a normalised `plain` text to match."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._as_read = list(_select(_read(stream)))
        joined = rejoined(self._as_read, eager=True) if is_hard_wrapped(self._as_read) else ()
        self.lines = list(_join_cmake_errors(with_pieces(joined, self._as_read)))

    def readings(self) -> Iterator["Log"]:
        """Yield each way to unwrap and unescape a pasted log, the likeliest first."""
        if len(self.lines) > _MOST_LINES_TO_REREAD:
            yield self
            return
        texts, as_read = [line.text for line in self._as_read], self._as_read
        if (unescaped_texts := list(map(unescaped, texts))) != texts:
            as_read = Log(io.BytesIO("\n".join(unescaped_texts).encode()))._as_read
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
        """The index at which to look for errors: after the last one that make reports as ignored.

        An ignored error does not count if a target has already failed (make goes on under `-k`
        or `-j`), or if no failure follows it.
        """
        before = takewhile(lambda line: not _FAILED_IN_MAKE.match(line.plain), self.lines)
        ignored = [n for n, line in enumerate(before) if _IGNORED_BY_MAKE.match(line.plain)]
        start = ignored[-1] + 1 if ignored else 0
        if start and any(_FAILS.search(line.plain) for line in self.lines[start:]):
            return start
        return 0

    def following(self, at: int, count: int = 6) -> list[Line]:
        return self.lines[at + 1 : at + 1 + count]


def _encoding(start: bytes) -> str:
    if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) and 0 in start:
        return "utf-16"
    for name, zeros in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        # In UTF-16, ASCII text has a NUL in every other byte. A rotated log may begin with a solid
        # run of NULs, which the second test rules out.
        if zeros.count(0) > len(start) * 0.4 and start.count(0) < 1.5 * zeros.count(0):
            return name
    return "utf-8-sig"


def decoded(content: bytes) -> str:
    return content.decode(_encoding(content[:_BYTES_TO_SNIFF]), "replace")


def _read(stream: IO[bytes]) -> Iterator[str]:
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    encoding = _encoding(buffered.peek(_BYTES_TO_SNIFF)[:_BYTES_TO_SNIFF])
    text = io.TextIOWrapper(buffered, encoding, "replace")
    return iter(partial(text.readline, _LONGEST_LINE), "")


def _select(lines: Iterator[str]) -> Iterator[Line]:
    """Yield the first lines, the last lines, and those in between that are near a likely error."""
    yield from map(cleaned, range(1, _FIRST_LINES + 1), lines)
    skipped: deque[tuple[int, str]] = deque(maxlen=_LAST_LINES)
    # Each line that is kept consumes one item, which holds the words to look for next.
    allowances: Iterator[Sequence[str]] = (w for w, count in _ALLOWANCES for _ in range(count))
    words, last, keep_until = next(allowances), _FIRST_LINES, 0
    while batch := list(itertools.islice(lines, _BATCH)):
        first, last = last + 1, last + len(batch)  # line numbers
        # Skip a whole batch with one search, since most of a huge log is of no interest.
        if not words or (first > keep_until and not may_tell("".join(batch), words)):
            skipped.extend(enumerate(batch[-_LAST_LINES:], max(first, last - _LAST_LINES + 1)))
            continue
        for number, raw in enumerate(batch, first):
            skipped.append((number, raw))
            if "warning" not in raw and may_tell(raw, words):
                keep_until = number + _LINES_AROUND_AN_ERROR
            if number <= keep_until and words:
                for each in list(skipped)[-_LINES_AROUND_AN_ERROR - 1 :]:
                    words = next(allowances, ())
                    yield cleaned(*each)
                skipped.clear()
    yield from itertools.starmap(cleaned, skipped)


def may_tell(text: str, words: Sequence[str] = _WORDS_OF_TROUBLE) -> bool:
    """Tell quickly whether a text may report an error, by looking for typical words."""
    if not text.isascii() or "\x1b" in text or "^[" in text:
        text = ESCAPE.sub("", text).replace("\u00a0", " ")
    text = text.lower().replace("-werror", "")
    return any(map(text.__contains__, words))


def _join_cmake_errors(lines: Iterable[Line]) -> Iterator[Line]:
    """Append a CMake error's indented message to its first line, which gives only the location.

    The appended lines also stay as lines of their own, since they may quote a compiler's errors.
    """
    kept = [line for line in lines if line.plain]
    for at, line in enumerate(kept):
        if line.plain.startswith("CMake Error"):
            depth = len(line.text) - len(line.text.lstrip())
            block = [line]
            for other in kept[at + 1 : at + 6]:
                always_follows = len(block) == 1 or block[-1].plain == "Missing variable is:"
                if not (other.text[: depth + 1].isspace() or always_follows):
                    break
                block.append(other)
            text = " ".join(" ".join(each.text for each in block).split())
            line = line_of(line.number, text)
        yield line
