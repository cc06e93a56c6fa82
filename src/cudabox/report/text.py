"""Helpers that all reports share, to sanitise, count, shorten and group text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import TypeVar

from cudabox.context.progress import Missing

Key = TypeVar("Key")
Item = TypeVar("Item")

_AND_MORE = "and {} more"
# Control codes, marks that turn the direction of text, and all else that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Spell out control codes, so that a log cannot steer the terminal or break a document."""
    return _UNPRINTABLE.sub(
        lambda match: " " if match[0].isspace() else ascii(match[0])[1:-1], text
    )


def spans(sentence: str) -> Iterator[tuple[str, bool]]:
    """Yield a sentence's printable pieces, each with whether it stood between backticks."""
    for position, piece in enumerate(re.split(r"`([^`]+)`", printable(sentence))):
        if piece:
            yield piece, position % 2 == 1


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def the_rest(items: Sized, most: int, words: str = _AND_MORE) -> str:
    """Return `words` with the count of the items beyond `most`, or nothing if there are none."""
    return words.format(len(items) - most) if len(items) > most else ""


def at_most(lines: Sequence[str], most: int, words: str = _AND_MORE) -> list[str]:
    """Return the first lines, and one that counts any others."""
    return [*lines[:most], the_rest(lines, most, words)] if len(lines) > most else list(lines)


def grouped(keys_and_items: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    """Return the items of each key, all in the order in which they came."""
    groups: dict[Key, list[Item]] = {}
    for key, item in keys_and_items:
        groups.setdefault(key, []).append(item)
    return groups


def in_bytes(count: float) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.0f} MB" if count >= 1e6 else f"{max(count / 1e3, 1):.0f} kB"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


def download_list(downloads: Sequence[Missing]) -> str:
    items = [
        f"{each.label} ({in_bytes(each.size)})" if each.size else each.label for each in downloads
    ]
    known = [each.size for each in downloads if each.size]
    about = "" if len(known) == len(downloads) else "over "
    return ", ".join(items) + (f"; {about}{in_bytes(sum(known))} in all" if len(known) > 1 else "")


def varying_axes(cells: Sequence[Mapping[str, str]]) -> list[str]:
    axes = dict.fromkeys(axis for cell in cells for axis in cell)
    return [axis for axis in axes if len({cell.get(axis) for cell in cells}) > 1]


def common_values(cells: Sequence[Mapping[str, str]], among: Iterable[str]) -> str:
    """Return the values of these axes on which the cells agree, as in a cell's id."""
    agreed = [a for a in among if a in cells[0] and all(c.get(a) == cells[0][a] for c in cells)]
    return ",".join(f"{axis}={cells[0][axis]}" for axis in agreed)
