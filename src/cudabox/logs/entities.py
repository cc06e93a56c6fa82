"""Matches error lines by their meaning, whichever program worded them: entities and status codes.

An entity is a thing that a line names, such as a library, a header or the driver. A complaint is
a class of words, such as those for "not found". data/vocabulary.yaml has the patterns for both.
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
    """Tell whether a line matches one of the vocabulary's `forms`, such as a stack frame's."""
    return _pattern("forms", form).search(text) is not None


def _distance(entity: re.Match[str], complaint: re.Match[str]) -> int:
    start, end = min(entity.end(), complaint.end()), max(entity.start(), complaint.start())
    gap = entity.string[start:end]
    return len(gap) + gap.count(". ") * _FARTHEST_COMPLAINT  # another sentence is too far


def complained_of(entity: str, complaints: Sequence[str], text: str) -> re.Match[str] | None:
    """Return the entity's mention nearest to a complaint, or its first if none is required."""
    named = _mentions("entities", entity, text)
    if not named or not complaints:
        return next(iter(named), None)
    words = [each for name in complaints for each in _mentions("complaints", name, text)]
    # On a tie prefer the later mention, which is the reason in "cannot load a: b not found".
    pairs = [(_distance(each, word), -each.start(), each) for each in named for word in words]
    near = [pair for pair in pairs if pair[0] <= _FARTHEST_COMPLAINT]
    return min(near, key=lambda pair: pair[:2])[2] if near else None


@lru_cache(maxsize=8)
def status_in(text: str) -> tuple[Status, str] | None:
    """Return the status that a line gives by name, message or number, and how it is written."""
    for word in re.findall(r"\b(?:cu|CU|nccl|NVRTC)\w{7,}", text):
        if status := statuses_by_name().get(word):
            return status, word
    # Try messages before numbers, since the runtime's numbers changed with CUDA 10.1.
    lowered = text.lower()
    for required, messages in (
        ("nccl", statuses_by_message("NCCL")),
        ("cu", statuses_by_message("cuBLAS")),
        ("", statuses_by_message("runtime")),
        ("cuda ", statuses_by_words()),
    ):
        if required in lowered and (message := next((e for e in messages if e in lowered), None)):
            return messages[message], message
    if found := _pattern("statuses", "unlisted").search(text):
        return Status(found[1], found[0], 0), found[0]
    if "cu" not in lowered:
        return None
    for form in ("numbered by a library", "numbered by the runtime"):
        if found := _pattern("statuses", form).search(text):
            number = found[found.lastindex or 1]
            # The driver API, whose calls look like cuInit, has never changed its numbers.
            is_driver_call = re.search(r"\b[Cc]u[A-Z][a-z]", text)
            look_up = status_numbered if is_driver_call else status_in_a_report
            if status := look_up(found.groupdict().get("library", "runtime"), int(number)):
                return status, number
    return None


def status_among(names: Collection[str], text: str) -> re.Match[str] | None:
    """Return where a line gives one of these statuses, which are as `common_name` writes them."""
    found = status_in(text)
    if found is None or common_name(found[0].name) not in names:
        return None
    return re.search(re.escape(found[1]), text, re.IGNORECASE)
