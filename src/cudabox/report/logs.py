"""Cuts a log down for a report, keeping its start, its end, and the lines around the evidence."""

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
    """The kept parts of a log. Control codes in them are spelt out, so they are safe to print."""

    passages: tuple[Passage, ...]
    evidence: tuple[int, ...]  # the numbers of the lines that the diagnosis quotes
    lines: int  # in the whole log

    def __str__(self) -> str:
        parts, following = [], 1
        for passage in self.passages:
            if gap := passage.first - following:
                parts.append(f"[... {gap} of {self.lines} lines left out ...]")
            parts.append(passage.text)
            following = passage.first + passage.text.count("\n") + 1
        return "\n".join(parts)


def is_readable_log(log: str) -> bool:
    """Tell whether a log exists inside a run's folder. An untrusted record may name any file."""
    try:
        path = Path(log).resolve()
        in_a_run = any((path.parent.parent / name).exists() for name in (RECORD_FILE, RUN_MARKER))
        return in_a_run and path.parent.name == "logs" and path.is_file()
    except (OSError, ValueError, RuntimeError):
        return False


def excerpt(log: str, evidence: Sequence[str], room: int) -> Excerpt | None:
    """Cut a log down to about `room` characters, or return None if it is missing."""
    try:
        return _cut(Path(log), evidence, room) if is_readable_log(log) else None
    except OSError:
        return None


def _cut(log: Path, evidence: Sequence[str], room: int) -> Excerpt:
    """Read the log once, and keep a quarter of `room` for its start.

    The rest goes to the end of the log or, if there is evidence, a quarter each to the lines
    before the evidence, the lines after it, and the end. A log that fits is kept whole.
    """
    sought = [line.strip() for line in evidence if line.strip()]
    fits = log.stat().st_size <= room
    widest = _LONGEST_LINE if fits else max(_SHORTEST_CUT, min(_LONGEST_LINE, room // 10))
    context_room = room // (4 * len(sought)) if sought else 0
    tail_room = room // 4 if sought else room * 3 // 4
    # The budget for the lines that come next: at first the log's start, later those after evidence.
    budget = room * (_COST_OF_A_LINE + 1) if fits else room // 4
    kept: dict[int, str] = {}
    evidence_lines: list[int] = []
    tail: deque[tuple[int, str]] = deque()
    tail_cost = number = 0
    for number, whole in enumerate(_lines(log), 1):
        line = whole if len(whole) <= widest else f"{whole[:widest]} [...]"
        if sought and (shown := _evidence_in(whole, sought)):
            sought.remove(shown)
            evidence_lines.append(number)
            kept.update(_last_within(tail, context_room))
            budget = max(budget, context_room + _cost(line))
        if budget > 0:
            kept[number] = line
            budget -= _cost(line)
        tail.append((number, line))
        tail_cost += _cost(line)
        while tail_cost > tail_room and len(tail) > 1:
            tail_cost -= _cost(tail.popleft()[1])
    kept.update(tail)
    return Excerpt(_passages(kept), tuple(evidence_lines), number)


def _lines(log: Path) -> Iterator[str]:
    with log.open(encoding="utf-8", errors="replace", newline="\n") as file:
        while line := file.readline(_LONGEST_LINE + 1):
            rest = line
            while rest and not rest.endswith("\n"):  # Discard the rest of an overlong line.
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


def _last_within(lines: deque[tuple[int, str]], room: int) -> Iterator[tuple[int, str]]:
    for number, line in reversed(lines):
        room -= _cost(line)
        if room < 0:
            return
        yield number, line


def _passages(kept: dict[int, str]) -> tuple[Passage, ...]:
    runs: dict[int, list[str]] = {}
    first = 0
    for number in sorted(kept):
        if number - 1 not in kept:
            first = number
        runs.setdefault(first, []).append(printable(kept[number].expandtabs()))
    return tuple(Passage(first, "\n".join(lines)) for first, lines in runs.items())
