"""What a line names, and what it says is wrong with that, whichever program wrote it.

An entity is a thing that can be looked up, such as a library or a header, or a part of the
machine, such as the driver. A complaint is a class of words, such as those for "not there".
"""

import re
from collections.abc import Collection, Sequence
from functools import cache, lru_cache

from cudabox.knowledge.statuses import (
    Status,
    common_name,
    status_in_a_report,
    status_numbered,
    statuses_by_message,
    statuses_by_name,
    statuses_by_words,
)
from cudabox.knowledge.tables import read_table
from cudabox.logs.patterns import LazyPattern

_FARTHEST_COMPLAINT = 60  # characters between an entity and the words that are about it


def vocabulary() -> dict[str, dict[str, str]]:
    """Return the tables of patterns, such as `entities` and `complaints`."""
    return dict(read_table("vocabulary"))


@cache
def _pattern(table: str, name: str) -> LazyPattern:
    return LazyPattern(vocabulary()[table][name])


@lru_cache(maxsize=64)  # many rules ask about one line in turn
def _mentions(table: str, name: str, text: str) -> list[re.Match[str]]:
    return _pattern(table, name).matches(text)


def says(form: str, text: str) -> bool:
    """Tell whether a line has one of the vocabulary's `forms`, such as that of a frame."""
    return _pattern("forms", form).search(text) is not None


def _distance(entity: re.Match[str], complaint: re.Match[str]) -> int:
    start, end = min(entity.end(), complaint.end()), max(entity.start(), complaint.start())
    gap = entity.string[start:end]
    return len(gap) + gap.count(". ") * _FARTHEST_COMPLAINT  # another sentence is too far


def complained_of(entity: str, complaints: Sequence[str], text: str) -> re.Match[str] | None:
    """Return the entity that is nearest to one of the complaints. With none, any will do."""
    named = _mentions("entities", entity, text)
    if not named or not complaints:
        return next(iter(named), None)
    words = [each for name in complaints for each in _mentions("complaints", name, text)]
    # Of two that are as near, the later is the reason, as in "cannot load a: b not found".
    pairs = [(_distance(each, word), -each.start(), each) for each in named for word in words]
    near = [pair for pair in pairs if pair[0] <= _FARTHEST_COMPLAINT]
    return min(near, key=lambda pair: pair[:2])[2] if near else None


@lru_cache(maxsize=8)
def status_in(text: str) -> tuple[Status, str] | None:
    """Return the status that a line gives by name, message or number, and how it is written."""
    for word in re.findall(r"\b(?:cu|CU|nccl|NVRTC)\w{7,}", text):
        if status := statuses_by_name().get(word):
            return status, word
    # The numbers of the runtime changed with CUDA 10.1, so its words go first.
    lowered = text.lower()
    for sign, messages in (
        ("nccl", statuses_by_message("NCCL")),
        ("cu", statuses_by_message("cuBLAS")),
        ("", statuses_by_message("runtime")),
        ("cuda ", statuses_by_words()),
    ):
        if sign in lowered and (message := next(filter(lowered.__contains__, messages), None)):
            return messages[message], message
    if found := _pattern("statuses", "unlisted").search(text):
        return Status(found[1], found[0], 0), found[0]
    for form in ("numbered by a library", "numbered by the runtime") if "cu" in lowered else ():
        if found := _pattern("statuses", form).search(text):
            number = found[found.lastindex or 1]
            # The driver, whose calls are named as cuInit is, has never changed its numbers.
            look_up = (
                status_numbered if re.search(r"\b[Cc]u[A-Z][a-z]", text) else status_in_a_report
            )
            if status := look_up(found.groupdict().get("library", "runtime"), int(number)):
                return status, number
    return None


def status_among(names: Collection[str], text: str) -> re.Match[str] | None:
    """Return where a line gives one of these statuses, which are as `common_name` writes them."""
    found = status_in(text)
    if found is None or common_name(found[0].name) not in names:
        return None
    return re.search(re.escape(found[1]), text, re.IGNORECASE)
