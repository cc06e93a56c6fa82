"""What might mend a failure, in words that say nothing of any one build. docs/fix.md has them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Verb:
    # What it changes. Those of the first three kinds are methods of mend/placements.py.
    changes: Literal["build", "run", "any step", "toolkit", "compiler", "tool", "part", "files"]
    invasiveness: int = 0  # `fix` tries the lowest first


VERBS = {
    "header": Verb("files"),
    "port": Verb("files"),
    "edit": Verb("files"),
    "nvcc": Verb("build"),
    "compile": Verb("build"),
    "compile-c": Verb("build"),
    "include": Verb("build"),
    "arch": Verb("build", invasiveness=1),
    "link": Verb("build"),
    "linker": Verb("build"),
    "search": Verb("build"),
    "rpath": Verb("build"),
    "own-libraries": Verb("build"),
    "loader": Verb("run"),
    "set": Verb("any step"),
    "replace": Verb("any step"),
    "without": Verb("any step"),
    "own-nvcc": Verb("any step"),
    "home": Verb("any step"),
    "unmix": Verb("any step"),
    "component": Verb("part", invasiveness=1),
    "package": Verb("part", invasiveness=1),
    "tool": Verb("tool", invasiveness=1),
    "pip": Verb("tool", invasiveness=2),
    "gcc": Verb("compiler", invasiveness=2),
    "compiler": Verb("compiler", invasiveness=2),
    "cuda": Verb("toolkit", invasiveness=3),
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
    """Fill a rule's groups into its remedies, and drop those whose group matched nothing."""
    return tuple(
        Remedy(each.verb, _FIELD.sub(lambda field: groups[field[1]], each.argument))
        for each in parse_remedies(text)
        if set(_FIELD.findall(each.argument)) <= set(groups)
    )
