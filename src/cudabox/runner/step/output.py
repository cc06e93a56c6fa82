"""Search a step's output for its `check` texts and `metrics` while the output streams by.

The log will not do, since it may be truncated and has its secrets masked. Output up to a limit is
kept whole and searched at the end. For longer output, patterns are tried on overlapping windows.
"""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property

from cudabox.model.recipe import Check, OwnMetric
from cudabox.runner.step.log_search import (
    SECONDS,
    as_seen_by,
    given_up,
    has_match,
    match_end,
    without_colours,
)

# A pattern is tried on windows that overlap by this many characters.
_LONGEST_MATCH = 1 << 16
_WINDOW = 1 << 20
_BYTES_PER_COLOURED_CHARACTER = 48  # the worst case: each character has its own escape codes
# Patterns that windows cannot serve: a lookahead may look beyond any window...
_LOOKS_AHEAD = re.compile(r"\(\?[=!]")
# ...and so may a repeat of "any character, or a newline", such as (?s).* or [\s\S]*.
_SPANS_LINES = re.compile(r"\(\?[a-z]*s|\[\\s\\S\]|\[\\S\\s\]|\.\|\\n")


def numbers_in(pattern: str, text: str, start: int = 0) -> Iterator[tuple[str, int]]:
    """Yield the text of the number in each match of a metric's pattern, and the match's end."""
    import regex

    try:
        for match in regex.finditer(pattern, text, regex.MULTILINE, start, timeout=SECONDS):
            yield next((each for each in match.groups() if each is not None), match[0]), match.end()
    except TimeoutError:
        raise given_up(pattern) from None


def can_be_followed(pattern: str) -> bool:
    """Tell whether a metric's last match can be found in windows, without the whole output."""
    return not _SPANS_LINES.search(pattern)


class Listener:
    """Searches a step's output, as it arrives, for the texts and patterns of its checks."""

    def __init__(
        self, check: Check, metrics: Sequence[OwnMetric] = (), limit: int | None = 0
    ) -> None:
        """Keep up to `limit` bytes of output whole (None: any amount)."""
        self._limit = limit
        self._whole: bytearray | None = bytearray()
        self._texts = {text: text.encode() for text in (*check.contains, *check.lacks)}
        longest = max(map(len, self._texts.values()), default=0)
        self._overlap = longest * _BYTES_PER_COLOURED_CHARACTER + 1024
        self._tail = b""
        self._patterns = {each for each in check.matches if not _LOOKS_AHEAD.search(each)}
        # Decode as a text file is read, with any kind of line end as a newline.
        utf_8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._decoder = io.IncrementalNewlineDecoder(utf_8, translate=True)
        self._window = io.StringIO()
        self._context_length = 0  # the window's first characters, which only serve as context
        self._found_texts = {""}
        self._matched: set[str] = set()
        self._numbers: dict[str, str | None] = {  # the latest number of each pattern
            each.pattern: None for each in metrics if can_be_followed(each.pattern)
        }

    def hear(self, chunk: bytes) -> None:
        if self._whole is not None:
            self._whole += chunk
            if self._limit is not None and len(self._whole) > self._limit:
                self._whole = None
        if self._texts:
            recent = self._tail + chunk
            plain = without_colours(recent)
            self._found_texts |= {
                text for text, raw in self._texts.items() if raw in plain or raw in recent
            }
            self._tail = recent[max(0, len(recent) - self._overlap) :]
        if self._numbers or self._patterns - self._matched:
            self._window.write(self._decoder.decode(chunk))
            if self._window.tell() >= _WINDOW:
                self._slide_window()

    @cached_property
    def whole_output(self) -> str | None:
        """Return, once the output has ended, all of it, unless it was too long to keep."""
        if self._whole is None:
            return None
        return io.TextIOWrapper(io.BytesIO(self._whole), "utf-8", "replace").read()

    def contains(self, text: str) -> bool:
        return text in self._found_texts

    def saw_match(self, pattern: str) -> bool:
        """Tell, once the output has ended, whether the pattern was seen to match.

        If not, a very long match or a lookahead may still be there, unless it was kept whole.
        """
        if (whole := self.whole_output) is not None:
            return has_match(pattern, whole)
        if pattern in self._patterns - self._matched:
            return self._match_end(pattern, self._last_window) is not None
        return pattern in self._matched

    def last_number(self, pattern: str) -> str | None:
        """Return, once the output has ended, the number in the last match of a metric's pattern."""
        if (whole := self.whole_output) is not None:
            last = deque(numbers_in(pattern, as_seen_by(pattern, whole)), maxlen=1)
            return last[0][0] if last else None
        self._record_last_number(pattern, self._last_window, len(self._last_window))
        return self._numbers[pattern]

    @cached_property
    def _last_window(self) -> str:
        return self._window.getvalue() + self._decoder.decode(b"", final=True)

    def _record_last_number(self, pattern: str, text: str, limit: int) -> None:
        """Record the number of the last match that ends between the context and `limit`."""
        low, high = (len(as_seen_by(pattern, text[:end])) for end in (self._context_length, limit))
        # Skip the first character, or `\A` would take the window's start for the output's.
        start = 1 if self._context_length else 0
        for number, end in numbers_in(pattern, as_seen_by(pattern, text), start):
            if low < end <= high:
                self._numbers[pattern] = number

    def _slide_window(self) -> None:
        """Search the full window, then start the next one with this one's end."""
        text = self._window.getvalue()
        for pattern in self._numbers:
            # A match near the window's end may be cut short, so it is left to the next window.
            self._record_last_number(pattern, text, len(text) - _LONGEST_MATCH)
        for pattern in self._patterns - self._matched:
            # `$` and `\b` would take the window's end for the output's.
            end = self._match_end(pattern, text)
            if end is not None and end < len(as_seen_by(pattern, text)):
                self._matched.add(pattern)
        self._window, self._context_length = io.StringIO(), _LONGEST_MATCH
        self._window.write(text[-2 * _LONGEST_MATCH :])

    def _match_end(self, pattern: str, text: str) -> int | None:
        start = len(as_seen_by(pattern, text[: self._context_length]))
        return match_end(pattern, as_seen_by(pattern, text), start)
