"""Parse durations such as 30s or 1h30m, for recipes, settings and options."""

import re

from cudabox.model.errors import UsageError

_UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}
_PART = r"([0-9]{1,9}(?:\.[0-9]+)?) ?(ms|s|min|m|h|$) ?"  # the last number may lack its unit


def parse_seconds(text: str) -> float | None:
    """Read a length of time such as 30s, 2m or 1h30m. Return None for zero or other text."""
    if not re.fullmatch(f"(?:{_PART})+", text):
        return None
    return sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, text)) or None


def seconds_of_option(text: str, option: str, *, may_be_none: bool = True) -> float | None:
    seconds = parse_seconds(text)
    if seconds is None and not (may_be_none and text == "none"):
        hint = "write it as 30s, 2m or 1h30m"
        raise UsageError(f"`{text}` is not a length of time", hint=hint, where=option)
    return seconds
