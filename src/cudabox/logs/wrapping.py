"""Rejoins the lines of a log that a terminal, a mail program or a logger has wrapped.

The log's longest line gives the width. A hard wrap cuts at exactly that column, and a word wrap
at the last space before it. A "piece" is a line that may continue the one above it. The kind of
wrap cannot be known for sure, so `readings` offers each, and the caller tries them in turn.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from cudabox.logs.line import Line, line_of

_NARROWEST, _WIDEST = 30, 250
_MIN_FULL_LINES = 3  # fewer lines may have the same width by chance
_SURELY_STARTS = re.compile(
    r"\s*(g?make(\[\d+\])?:|collect2:|ninja:|compilation terminated|terminate called|Traceback \("
    r"|File \"|CMake [EW]|FAILED:|In file included|/usr/bin/ld|-- [A-Z]|\[ ?\d+[%/]"
    r"|\d+ errors? detected|[\d ]*\|( |$))"
)
_ENDS_OF_BANNERS = ("===", "---", "___", "***", "-+", " |", "%]")
# An indent, `a.cu:3:`, `nvcc fatal :`, a prompt or a bullet, or a capitalised word.
_SEEMS_TO_START = re.compile(
    r"\s\s|\S+[:(]\d+[:),]|[\w./+-]+( fatal| error)? *:( |$)|[$#>*=\[^]|[A-Z][a-z]+ |[-+]{3}"
)
# A line that ends in a preposition, a comma, a location or an unclosed bracket.
_STOPS_HALFWAY = re.compile(
    r"(\b(from|at|in|to|with|of|or|an?|the|fatal)|(?<![\d'])[:,]|\d:\d+:|\.o\]| -|\([^()]*)$"
)
# These two match across a line break, and tell what it separates.
_NEW_SENTENCE = re.compile(r" (?!cu|nv|nccl)[a-z]+\n[A-Z][a-z]+ ")
_BETWEEN_WORDS = re.compile(r"error:\n|[),]\n[a-z]{2,} |\w'\n[a-z]{2,} ")
# A whole line that is Python's b'...', a JSON string, Markdown's `...` or Docker's {"log": "..."}.
_QUOTED = re.compile(r"""b'(.*)'|b"(.*)"|"(.*)\\n",?|`([^`]+)`|\{.*"log": ?"(.*?)(?<!\\)".*\}""")
_MULTILINE_LITERAL = re.compile(r"""(\bb|[:=(] ?)['"].*\\n.*\\n|\bb['"].*\\n""")
_START_OF_STRING = re.compile(r"""\bb['"](?=.*\\n)|(?<=": )"(?=[^"]*\\n)""")
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\\w\w")
_ESCAPED = {r"\n": "\n", r"\r": "", r"\t": " ", r"\'": "'", r"\"": '"', r"\\": "\\"}
_ESCAPED |= {r"\xe2\x80\x98": "'", r"\xe2\x80\x99": "'", r"\u2018": "'", r"\u2019": "'"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPED)))


def unescaped(text: str) -> str:
    """Expand a Python or JSON string literal into the lines that it holds. Keep other text."""
    if whole := _QUOTED.fullmatch(text.strip()):
        text = whole[whole.lastindex or 0]
        if whole[0].startswith("`"):  # Markdown escapes nothing
            return text
    elif not _MULTILINE_LITERAL.search(text) or _WINDOWS_PATH.search(text):
        return text
    text = _START_OF_STRING.sub(r"\\n", text, count=1)
    return _ESCAPE.sub(lambda found: _ESCAPED[found[0]], text).rstrip("\n")


def _width_of(lines: Sequence[Line]) -> int:
    """Return the width at which the lines may have been broken, or 0."""
    width = max((line.width for line in lines), default=0)
    return width if _NARROWEST <= width <= _WIDEST else 0


def is_hard_wrapped(lines: Sequence[Line]) -> bool:
    """Tell whether several different lines end at one column, and none goes past it."""
    width = _width_of(lines)
    starts = {line.plain[:4] for line in lines if width and line.width == width}
    return len(starts) >= _MIN_FULL_LINES


def readings(lines: Sequence[Line]) -> list[tuple[Line, ...]]:
    """Return the lines unchanged, and rejoined in each distinct way, the likeliest first."""
    hard = tuple(rejoined(lines, eager=False))
    hard_eager = tuple(rejoined(lines, eager=True))
    words = tuple(rejoined(lines, at_words=True, eager=False))
    words_eager = tuple(rejoined(lines, at_words=True, eager=True))
    width, is_hard = _width_of(lines), is_hard_wrapped(lines)
    breaks = [pair for pair in pairwise(lines) if width and _continues(*pair, width, True, False)]
    # A break before the last column suggests a word wrap, and one at it a hard wrap. A word that
    # is longer than a line is cut by both, and so is no evidence.
    early = sum(line.width < width for line, _ in breaks)
    full = sum(a.width == width and len(_word_across(a, b)) <= width for a, b in breaks)
    if full >= _MIN_FULL_LINES and not early and is_hard:
        return list(dict.fromkeys([hard_eager, with_pieces(hard, lines)]))
    # The longest line always seems to continue in the next, so one break is no evidence either.
    if len(breaks) < 2 and not is_hard:
        likeliest = tuple(lines)
    elif early >= max(full, 1):
        likeliest = words
    else:
        likeliest = hard_eager if is_hard else with_pieces(hard, lines)
    return list(dict.fromkeys([likeliest, tuple(lines), hard, words, hard_eager, words_eager]))


def with_pieces(joined: Iterable[Line], lines: Sequence[Line]) -> tuple[Line, ...]:
    """Return the joined lines, each followed by its pieces, in case the join was wrong."""
    return tuple({line.number: line for line in (*lines, *joined)}.values())


def rejoined(lines: Sequence[Line], *, at_words: bool = False, eager: bool) -> Iterator[Line]:
    """Undo a hard wrap, or with `at_words` a word wrap.

    With `eager`, also join a piece that seems to start another message.
    """
    width, at = _width_of(lines), 0
    while at < len(lines):
        first = last = lines[at]
        text, at = first.text, at + 1
        while width and at < len(lines) and _continues(last, lines[at], width, at_words, eager):
            piece = lines[at]
            # A word wrap cuts a word only if it is longer than a line.
            at_space = at_words and (last.width < width or len(_word_across(last, piece)) <= width)
            ends_a_word = _BETWEEN_WORDS.search(f"{last.text[-6:]}\n{piece.text[:9]}")
            has_space = at_space or last.ends_in_space or ends_a_word
            # Spack indents each piece as far as the prefix of the first one reaches.
            rest = piece.text.removeprefix(" " * max(first.width - len(first.text), 2))
            # Restore a "prefix" that differs from the first line's in more than its digits: it
            # is really text, such as the "1: " after ".so.".
            if not first.prefix or set(piece.prefix) - set(first.prefix + "0123456789"):
                rest = piece.prefix + rest
            text += f" {rest.lstrip()}" if has_space else rest
            last, at = piece, at + 1
        yield first if last is first else line_of(first.number, text)


def _word_across(line: Line, piece: Line) -> str:
    return line.text.rpartition(" ")[2] + piece.text.partition(" ")[0]


def _continues(line: Line, piece: Line, width: int, at_words: bool, eager: bool) -> bool:
    """Tell whether `piece` is the continuation of `line`."""
    if not piece.plain or piece.number != line.number + 1 or _SURELY_STARTS.match(piece.text):
        return False
    is_two_messages = not at_words and _NEW_SENTENCE.search(f"{line.text[-20:]}\n{piece.text}")
    if line.plain.endswith(_ENDS_OF_BANNERS) or (is_two_messages and not line.ends_in_space):
        return False
    is_in_a_word = line.width == width and len(_word_across(line, piece)) > width
    is_unfinished = _STOPS_HALFWAY.search(line.plain) and not piece.text.startswith(" ")
    is_ended = line.plain.endswith((".", "'")) and not re.match("[a-z]+ [a-z']", piece.plain)
    seems_separate = _SEEMS_TO_START.match(piece.text) or is_ended
    if seems_separate and not (eager or is_in_a_word or is_unfinished):
        return False
    room = width - line.width
    first_word = piece.plain.partition(" ")[0]  # A word wrap moves it only if it does not fit.
    return room <= len(first_word) if at_words else room == 0
