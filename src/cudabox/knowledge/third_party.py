"""Well-known libraries and programs that are neither the toolkit's nor the project's own."""

import re
from dataclasses import dataclass
from functools import cache

from cudabox.knowledge.tables import read_table

_NOTHING = "(?!)"  # a regex that never matches


@dataclass(frozen=True)
class Library:
    """A row of data/third_party.yaml, which explains the fields."""

    name: str
    headers: str = _NOTHING
    libraries: str = _NOTHING
    modules: str = _NOTHING
    programs: str = _NOTHING
    imports: str = _NOTHING
    words: str = _NOTHING
    component: str = ""
    package: str = ""
    tool: str = ""
    pip: str = ""
    include_folder: str = ""
    library_folder: str = ""
    symbols: str = _NOTHING
    names: str = _NOTHING
    flags: str = ""
    nvcc_flags: str = ""

    @property
    def fix(self) -> str:
        """Return the remedy that adds its `flags`, if those are flags and not a description."""
        flags = self.flags.partition(" (")[0]
        if not flags.startswith("-"):
            return ""
        return f"{'link' if '-l' in flags else 'linker'} {flags}"


@cache
def known_libraries() -> list[Library]:
    return [Library(**row) for row in read_table("third_party")]


def with_symbol(symbol: str) -> Library | None:
    return next((each for each in known_libraries() if re.match(each.symbols, symbol)), None)


def with_name(name: str) -> Library | None:
    return next((each for each in known_libraries() if re.match(each.names, name)), None)


def with_thing(kind: str, name: str) -> Library | None:
    """Return the row for a header, library, program, or Python, CMake or pkg-config module."""
    for each in known_libraries():
        patterns = {
            "header": each.headers,
            "library": each.libraries,
            "program": each.programs,
            "python": each.imports,
        }
        if re.fullmatch(patterns.get(kind, f"(?i){each.modules}"), name):
            return each
    return None
