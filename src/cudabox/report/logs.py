"""The parts of a log that a report has room for: its start, the evidence, and its end."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cudabox.fetch.sources.folders import RUN_MARKER
from cudabox.logs.line import ESCAPE
from cudabox.report.text import printable
from cudabox.runner.results.run_folder import RECORD_FILE

_LONGEST_LINE = 2000
_SHORTEST_CUT = 200
_COST_OF_A_LINE = 10  # so that empty lines use up room too


@dataclass(frozen=True)
class Passage:
    first: int  # lines are numbered from 1
    text: str


@dataclass(frozen=True)
class Excerpt:
    """Printable text: an escape code is spelt out, and is never obeyed."""

    passages: tuple[Passage, ...]
    evidence: tuple[int, ...]
    lines: int

    def __str__(self) -> str:
        parts, following = [], 1
        for passage in self.passages:
            if gap := passage.first - following:
                parts.append(f"[... {gap} of {self.lines} lines left out ...]")
            parts.append(passage.text)
            following = passage.first + passage.text.count("\n") + 1
        return "\n".join(parts)


def is_at_hand(log: str) -> bool:
    """Tell whether this is a log in a run's folder, since a foreign record may name any file."""
    try:
        path = Path(log).resolve()
        in_a_run = any((path.parent.parent / name).exists() for name in (RECORD_FILE, RUN_MARKER))
        return in_a_run and path.parent.name == "logs" and path.is_file()
    except (OSError, ValueError, RuntimeError):
        return False


def excerpt(log: str, evidence: Sequence[str], room: int) -> Excerpt | None:
    """Cut a log down to about `room` characters, or return None if it is missing."""
    try:
        return _cut(Path(log), evidence, room) if is_at_hand(log) else None
    except OSError:
        return None


def _cut(log: Path, evidence: Sequence[str], room: int) -> Excerpt:
    sought = [line.strip() for line in evidence if line.strip()]
    fits = log.stat().st_size <= room
    widest = _LONGEST_LINE if fits else max(_SHORTEST_CUT, min(_LONGEST_LINE, room // 10))
    beside_evidence = room // (4 * len(sought)) if sought else 0
    for_the_end = room // 4 if sought else room * 3 // 4
    ahead = room * (_COST_OF_A_LINE + 1) if fits else room // 4
    kept: dict[int, str] = {}
    found: list[int] = []
    recent: deque[tuple[int, str]] = deque()
    in_recent = number = 0
    for number, whole in enumerate(_lines(log), 1):
        line = whole if len(whole) <= widest else f"{whole[:widest]} [...]"
        if sought and (shown := _evidence_in(whole, sought)):
            sought.remove(shown)
            found.append(number)
            kept.update(_last(recent, beside_evidence))
            ahead = max(ahead, beside_evidence + _cost(line))
        if ahead > 0:
            kept[number] = line
            ahead -= _cost(line)
        recent.append((number, line))
        in_recent += _cost(line)
        while in_recent > for_the_end and len(recent) > 1:
            in_recent -= _cost(recent.popleft()[1])
    kept.update(recent)
    return Excerpt(_passages(kept), tuple(found), number)


def _lines(log: Path) -> Iterator[str]:
    with log.open(encoding="utf-8", errors="replace", newline="\n") as file:
        while line := file.readline(_LONGEST_LINE + 1):
            rest = line
            while rest and not rest.endswith("\n"):
                rest = file.readline(1 << 20)
            yield line.rstrip("\r\n")


def _evidence_in(line: str, sought: Sequence[str]) -> str | None:
    """Return the evidence that a line shows. It may be a part of the line, or run into the next."""
    plain = ESCAPE.sub("", line).strip()
    for each in sought:
        if each in plain or (plain.endswith(":") and each.startswith(f"{plain} ")):
            return each
    return None


def _cost(line: str) -> int:
    return len(line) + _COST_OF_A_LINE


def _last(lines: deque[tuple[int, str]], room: int) -> Iterator[tuple[int, str]]:
    for number, line in reversed(lines):
        room -= _cost(line)
        if room < 0:
            return
        yield number, line


def _passages(kept: dict[int, str]) -> tuple[Passage, ...]:
    runs: dict[int, list[str]] = {}
    first = 0
    for number in sorted(kept):
        first = first if number - 1 in kept else number
        runs.setdefault(first, []).append(printable(kept[number].expandtabs()))
    return tuple(Passage(first, "\n".join(lines)) for first, lines in runs.items())
