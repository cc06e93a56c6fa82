"""How much of the machine one step may take."""

import re
from dataclasses import dataclass
from typing import Literal

# Each is the name of its setting.
Limit = Literal["memory-limit", "process-limit", "log-limit"]


@dataclass(frozen=True)
class Limits:
    """What one step may use. None means no limit."""

    memory: int | None = None  # bytes, including the files in tmpfs
    processes: int | None = None  # threads count too
    log: int | None = None  # bytes that are kept


def size_in_words(count: int) -> str:
    """Write a number of bytes as a setting takes it."""
    for unit, size in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{round(count / size, 1):g}{unit}"
    return f"{count}B"


def how_to_raise(limit: Limit) -> str:
    variable = "CUDABOX_" + limit.upper().replace("-", "_")
    return f"raise {variable}, or `{limit}` in the settings"


def cut_log_note(step: str) -> str:
    return (
        f"`{step}` printed more than log-limit, so its log lacks the middle and it is not cached; "
        + how_to_raise("log-limit")
    )


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(?i)([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([kmgt])(i?)b?|b?)", text)
    if match is None:
        raise ValueError("write a size such as 500MB or 20GB")
    number, prefix, is_binary = match.groups()  # "1.5", "G" and "i" for 1.5GiB
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(float(number) * (1024 if is_binary else 1000) ** power)
