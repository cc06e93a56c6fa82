"""Parses a diagnosis's remedies: changes that might fix a build, as docs/fix.md lists them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

# Each verb of a remedy, and how invasive it is. The least invasive remedies are tried first.
VERBS = {
    **dict.fromkeys(("header", "port", "edit"), 0),
    **dict.fromkeys(("nvcc", "compile", "compile-c", "compile-fortran", "include"), 0),
    **dict.fromkeys(("link", "linker", "search", "rpath", "own-libraries", "loader"), 0),
    **dict.fromkeys(("set", "replace", "without", "own-nvcc", "home", "unmix"), 0),
    **dict.fromkeys(("arch", "component", "package", "tool"), 1),
    **dict.fromkeys(("pip", "gcc", "compiler"), 2),
    "cuda": 3,
}

_FIELD = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Remedy:
    verb: str
    argument: str = ""


def parse_remedies(text: str) -> tuple[Remedy, ...]:
    """Read remedies that are written as `nvcc --extended-lambda | cuda older`."""
    pieces = (piece.strip().partition(" ") for piece in text.split(" | "))
    return tuple(Remedy(verb, argument.strip()) for verb, _, argument in pieces if verb)


def filled(text: str, groups: Mapping[str, str]) -> tuple[Remedy, ...]:
    """Parse remedies, replacing each `{name}` with a regex group. Drop those that lack a group."""
    return tuple(
        Remedy(each.verb, _FIELD.sub(lambda field: groups[field[1]], each.argument))
        for each in parse_remedies(text)
        if set(_FIELD.findall(each.argument)) <= set(groups)
    )
