"""A log as its tools wrote it, less what terminals, CI systems and forums add."""

import codecs
import io
import itertools
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO

_LONGEST_LINE = 4000
# Past this many lines, only those that may tell of a fault are kept, up to twice as many.
_MOST_LINES = 10_000
_CONTEXT = 6
_LAST_LINES = 50
_BATCH = 1000
_USUAL_WIDTHS = (72, 79, 80, 90, 100, 120, 132)
_NARROWEST, _WIDEST = 60, 250
_MOST_PIECES = 8
_ENDS_MID_ERROR = re.compile(r"(?i)(error|undefined|cannot).*[^.!?)'\"]$")

_ESCAPE = re.compile(
    r"(?:\x1b|\u241b|\^\[)"
    r"(\[[0-?]*[ -/]*[@-~]|\](?:(?!\^\[\])[^\n\x07\x1b\u241b])*(\x07|\x1b\\)|\(B)"
)
_CLOCK = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_PREFIX = re.compile(
    rf"(?:(?:[^\t]{{1,80}}\t){{2}}(?={_CLOCK}))?"  # `gh run view --log`
    rf"(?:\[{_CLOCK}\](?:\[\d+\])? ?|{_CLOCK} (?:\d\d[OE][ +])?"  # GitHub, GitLab, Jenkins
    r"|#\d+ \d+\.\d+ |##\[\w+\]|\ufeff"  # BuildKit, and GitHub's own marks
    r"|\d{1,3}>|> ?| {2,8}> |npm (?:ERR!|error) |\s*cargo:warning="
    r"|\| |\s*(?:\u2502 )+|[a-z][\w.+-]{2,60}> |\s*>> \d+ {2,}"  # BitBake, rattler, Nix, Spack
    r"|[\w.-]+[-_]\d+ +\| |\[ *\d+s\] |\[(?:build|cmake|pod/\S+|rank\d+|[\d,]+)\](?:<std\w+>)?:? ?"
    r"|\(\w[\w .=,-]* pid=\d+[^)]*\) |(?:ERROR|WARNING) \d\d-\d\d [\d:]+ \[?\S+:\d+\] )+"  # vLLM
)
_QUOTES = str.maketrans("`\u2018\u2019\u201c\u201d\u00a0", "'''\"\" ")
_WORDS = ("error", "fatal", "fail", "cannot", "undefined", "driver")
_PHRASES = ("_error_", "not found", "no such", "unsupported", "kernel image", "relocation")
# For lower-case text. With the word before its look-behind, the search can skip to a first letter.
_WHOLE_WORDS = "|".join(rf"{word}(?<![\w=/-]{word})(?![\w/-]*[./])" for word in _WORDS)
_SUSPECT = re.compile("|".join([_WHOLE_WORDS, *_PHRASES]))
_IGNORED_BY_MAKE = re.compile(r"^g?make(\[\d+\])?: .*Error \d+ \(ignored\)")


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    text: str  # to quote
    plain: str  # to match: with no indentation, and every quote straight
    width: int = 0  # as it came, with its prefix
    ends_in_space: bool = False


class Log:
    def __init__(self, stream: IO[bytes]) -> None:
        self.lines = list(_join_cmake_errors(_unwrapped(list(_select(_read(stream))))))

    @classmethod
    def read(cls, path: Path) -> "Log":
        with path.open("rb") as file:
            return cls(file)

    @cached_property
    def plain(self) -> str:
        return "\n".join(line.plain for line in self.lines)

    @cached_property
    def start(self) -> int:
        """Where to look for the fault: after the last error that make was told to ignore."""
        ignored = [n for n, line in enumerate(self.lines) if _IGNORED_BY_MAKE.match(line.plain)]
        rest = self.lines[ignored[-1] + 1 :] if ignored else ()
        return ignored[-1] + 1 if any(_is_suspect(line.plain) for line in rest) else 0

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


def _line(number: int, raw: str) -> Line:
    # The space lets a prefix match where it is all that the line has.
    width = len(raw.rstrip("\n"))
    line = _ESCAPE.sub("", raw).replace("\0", "").rstrip() + " "
    prefix = _PREFIX.match(line)
    line = line[prefix.end() if prefix else 0 :].rstrip()
    plain = _shortened(line.translate(_QUOTES).strip())
    # Most lines are plain already, and are then held once.
    return Line(number, line, line if plain == line else plain, width, raw[:width][-1:] == " ")


def _shortened(text: str) -> str:
    """Patterns take quadratic time on a long line, whose middle is mostly paths or templates."""
    return text if len(text) <= 1000 else f"{text[:650]} {text[-350:]}"


def _select(lines: Iterator[str]) -> Iterator[Line]:
    last: deque[tuple[int, str]] = deque(maxlen=_LAST_LINES)
    read, kept, wanted_until = 0, 0, _MOST_LINES
    while batch := list(itertools.islice(lines, _BATCH)):
        first, read = read + 1, read + len(batch)
        # Most of a huge log is passed over without a look at each line.
        if kept >= 2 * _MOST_LINES or (first > wanted_until and not _may_tell("".join(batch))):
            last.extend(enumerate(batch[-_LAST_LINES:], max(first, read - _LAST_LINES + 1)))
            continue
        for number, raw in enumerate(batch, first):
            if number > _MOST_LINES and "warning" not in raw and _is_suspect(raw):
                wanted_until = number + _CONTEXT
            if number <= wanted_until and kept < 2 * _MOST_LINES:
                last.clear()
                kept += 1
                yield _line(number, raw)
            else:
                last.append((number, raw))
    yield from itertools.starmap(_line, last)


def _lowered(raw: str) -> str:
    if not raw.isascii() or "\x1b" in raw or "^[" in raw:
        raw = _ESCAPE.sub("", raw).replace("\u00a0", " ")
    return raw.lower()


def _is_suspect(raw: str) -> bool:
    return _SUSPECT.search(_lowered(raw)) is not None


def _may_tell(raw: str) -> bool:
    """Much quicker than `_is_suspect`, and true wherever that is."""
    return any(map(_lowered(raw).__contains__, _WORDS + _PHRASES))


def _unwrapped(lines: list[Line]) -> Iterator[Line]:
    """Join the lines that a terminal or `fold` has cut at one width. The later pieces stay too."""
    width = max((line.width for line in lines), default=0)
    count = sum(line.width == width for line in lines)
    is_wrapped = width in _USUAL_WIDTHS or (count > 2 and _NARROWEST <= width <= _WIDEST)
    for at, line in enumerate(lines):
        text, last = line.text, line
        for piece in lines[at + 1 : at + _MOST_PIECES] if is_wrapped else ():
            is_cut = last.width == width and piece.number == last.number + 1
            # By chance, the longest line of a log may have such a width too.
            if not is_cut or (count <= 2 and not _ENDS_MID_ERROR.search(line.plain)):
                break
            text, last = text + (" " if last.ends_in_space else "") + piece.text, piece
        yield (
            line
            if last is line
            else Line(line.number, text, _shortened(text.translate(_QUOTES).strip()))
        )


def _join_cmake_errors(lines: Iterator[Line]) -> Iterator[Line]:
    """CMake's first line says only where. The others stay too, for the errors that they quote."""
    kept = [line for line in lines if line.plain]
    for at, line in enumerate(kept):
        if line.plain.startswith("CMake Error"):
            depth = len(line.text) - len(line.text.lstrip())
            block = [line]
            for other in kept[at + 1 : at + 6]:
                if not other.text[: depth + 1].isspace() and block[1:]:
                    break
                block.append(other)
            text = " ".join(" ".join(each.text for each in block).split())
            line = Line(line.number, text, _shortened(text.translate(_QUOTES)))
        yield line
