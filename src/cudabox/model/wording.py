"""Wording that several messages share."""

from collections.abc import Sequence

MIXED_SOURCES = "these runs are of different sources"


def listed(names: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    more = len(names) - most
    return separator.join(names[:most]) + (f" and {more} more" if more > 0 else "")
