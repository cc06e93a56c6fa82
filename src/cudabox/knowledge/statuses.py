"""Looks up the status codes of CUDA and its libraries by name, number or message.

scripts/index_statuses.py writes data/statuses.json from the real libraries.
"""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

from cudabox.knowledge.cuda_index import DATA
from cudabox.knowledge.tables import read_table


@dataclass(frozen=True)
class Status:
    library: str
    name: str
    number: int
    message: str = ""  # empty unless the library has a distinctive message for it


def _former() -> Any:
    """Return the messages and numbers that statuses had in older releases."""
    return read_table("former_statuses", has_numbers=True)


@cache
def all_statuses() -> list[Status]:
    libraries = json.loads((DATA / "statuses.json").read_text())
    tables = (*libraries.items(), *_former()["messages"].items())
    return [Status(library, *row) for library, rows in tables for row in rows]


def common_name(name: str) -> str:
    """Normalise a name, so that cudaErrorNoDevice equals the driver's CUDA_ERROR_NO_DEVICE."""
    return name.replace("_", "").lower()


@cache
def statuses_by_name() -> dict[str, Status]:
    return {each.name: each for each in reversed(all_statuses())}


def status_numbered(library: str, number: int) -> Status | None:
    wanted = (library.lower(), number)
    return next((e for e in all_statuses() if (e.library.lower(), e.number) == wanted), None)


def status_in_a_report(library: str, number: int) -> Status | None:
    """Prefer a number's former meaning, since bug reports hardly ever have its new one."""
    former = _former()["numbers"].get(library.lower(), {}).get(number)
    return statuses_by_name()[former] if former else status_numbered(library, number)


@cache
def statuses_by_words() -> dict[str, Status]:
    """Return the driver's statuses as programs spell their names out, such as "illegal address"."""
    drivers = (each for each in all_statuses() if each.library == "driver")
    spelled = {e.name.removeprefix("CUDA_ERROR_").replace("_", " ").lower(): e for e in drivers}
    distinctive = ("illegal ", "unsupported ptx", "launch ", "no binary", "invalid context")
    return {words: each for words, each in spelled.items() if words.startswith(distinctive)}


@cache
def statuses_by_message(library: str) -> dict[str, Status]:
    """Return a library's statuses by their messages in lower case, the longest first."""
    worded = [each for each in all_statuses() if each.library == library and each.message]
    return {e.message.lower(): e for e in sorted(worded, key=lambda each: -len(each.message))}
