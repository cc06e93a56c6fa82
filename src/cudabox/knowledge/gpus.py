"""Which GPU architectures, host compilers, PTX versions and drivers go with each CUDA release.

data/gpus.yaml is extended by `tables()`, which is generated from real toolkits.
"""

import itertools
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from cudabox.knowledge.releases import tables
from cudabox.knowledge.tables import read_table
from cudabox.model.versions import version_order


@dataclass(frozen=True)
class Architecture:
    number: int  # 86 for sm_86
    generation: str
    first: str | None = None  # the first CUDA that supports it
    last: str | None = None  # the last CUDA that supports it, if it has been dropped
    gpus: list[str] = field(default_factory=list)


def _facts() -> Any:
    return read_table("gpus", has_numbers=True)


@cache
def architectures() -> dict[int, Architecture]:
    """Return all architectures. From CUDA 11.8 on, `first` and `last` come from the toolkits."""
    rows = {number: dict(row) for number, row in _facts()["architectures"].items()}
    toolkits = {cuda: set(each["architectures"]) for cuda, each in tables()["toolkits"].items()}
    for older, newer in itertools.pairwise(toolkits):
        for number in toolkits[newer] - toolkits[older]:
            rows.setdefault(number, {"generation": f"new in CUDA {newer}"})["first"] = newer
        for number in toolkits[older] - toolkits[newer]:
            rows[number]["last"] = older
    return {number: Architecture(number, **rows[number]) for number in sorted(rows)}


def msvc_versions() -> dict[str, list[int]]:
    """Return the oldest and newest _MSC_VER that each toolkit takes, the oldest toolkit first."""
    generated = {cuda: each["msvc"] for cuda, each in tables()["toolkits"].items()}
    return {**_facts()["msvc"], **generated}


def newest_gcc(cuda: str) -> int | None:
    limit: int | None = tables()["toolkits"].get(cuda, {}).get("gcc") or _facts()["gcc"].get(cuda)
    return limit


def toolkit_of_ptx(ptx: str) -> str | None:
    """Return the CUDA that introduced a PTX version. From PTX 9 on, that is its number plus 4."""
    major, _, minor = ptx.partition(".")
    return f"{int(major) + 4}.{minor}" if int(major) >= 9 else _facts()["ptx"].get(ptx)


def driver_of(cuda: str) -> tuple[int, bool]:
    """Return the driver branch that came with a toolkit, and False if it is only a lower bound."""
    drivers: dict[str, int] = _facts()["drivers"] | tables()["drivers"]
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
