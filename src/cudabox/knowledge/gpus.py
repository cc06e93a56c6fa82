"""GPU architectures, and the drivers that toolkits need."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import yaml

from cudabox.knowledge.cuda_index import DATA
from cudabox.model.versions import version_order


@dataclass(frozen=True)
class Architecture:
    number: int
    generation: str
    first: str | None = None
    last: str | None = None
    gpus: list[str] = field(default_factory=list)


@cache
def _facts() -> Any:
    return yaml.safe_load((DATA / "gpus.yaml").read_text())


@cache
def architectures() -> dict[int, Architecture]:
    return {n: Architecture(n, **each) for n, each in _facts()["architectures"].items()}


def toolkit_of_ptx(ptx: str) -> str | None:
    major, _, minor = ptx.partition(".")
    return f"{int(major) + 4}.{minor}" if int(major) >= 9 else _facts()["ptx"].get(ptx)


def driver_of(cuda: str) -> tuple[int, bool]:
    """The branch that came with a toolkit, and whether that is known or only a lower bound."""
    drivers: dict[str, int] = _facts()["drivers"]
    if cuda in drivers:
        return drivers[cuda], True
    older = [
        branch for each, branch in drivers.items() if version_order(each) < version_order(cuda)
    ]
    return (max(older) + 1, False) if older else (0, True)


def architecture_of_gpu(text: str) -> tuple[str, int] | None:
    """Return the first GPU that a text names, with its architecture."""
    found = (
        (match.start(), match[0], number)
        for number, pattern in _facts()["names"].items()
        if (match := re.search(rf"(?<![\w/.-])(?:{pattern})(?![A-Za-z0-9/])", text))
    )
    first = min(found, default=None)
    return first[1:] if first else None
