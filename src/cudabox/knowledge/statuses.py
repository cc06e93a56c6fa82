"""The statuses of CUDA's libraries by name, number and message, each with its usual cause.

scripts/index_statuses.py writes data/statuses.json from the real libraries.
"""

import json
import re
from dataclasses import dataclass
from functools import cache

import yaml

from cudabox.knowledge.cuda_index import DATA
from cudabox.recipe.syntax import FAST_LOADER

# Numbers of the runtime before CUDA 10.1 that no status has now, and a message that was reworded.
_FORMER = [
    ["cudaErrorInvalidValue", 11],
    ["cudaErrorUnknown", 30],
    ["cudaErrorNoDevice", 38],
    ["cudaErrorNoKernelImageForDevice", 48],
    ["cudaErrorAssert", 59],
    ["cudaErrorIllegalAddress", 77],
    ["cudaErrorDevicesUnavailable", 46, "all CUDA-capable devices are busy or unavailable"],
]


@dataclass(frozen=True)
class Status:
    library: str
    name: str
    number: int
    message: str = ""  # where the library has one that tells it apart


@dataclass(frozen=True)
class UsualCause:
    """A row of data/status_causes.yaml."""

    names: str
    kind: str
    cause: str
    advice: str
    guess: str = ""


@cache
def all_statuses() -> list[Status]:
    libraries = json.loads((DATA / "statuses.json").read_text())
    libraries["runtime"] += _FORMER
    return [Status(library, *row) for library, rows in libraries.items() for row in rows]


@cache
def _usual_causes() -> list[UsualCause]:
    rows = yaml.load((DATA / "status_causes.yaml").read_bytes(), FAST_LOADER)
    return [UsualCause(**row) for row in rows]


def usual_cause(status: Status) -> UsualCause:
    """The runtime and the driver share their causes, so case and underscores do not count."""
    name = status.name.replace("_", "").lower()
    return next(each for each in _usual_causes() if re.fullmatch(each.names, name))


def status_named(name: str) -> Status | None:
    return next((each for each in all_statuses() if each.name == name), None)


def status_numbered(library: str, number: int) -> Status | None:
    return next((e for e in all_statuses() if (e.library, e.number) == (library, number)), None)


def status_worded(text: str) -> Status | None:
    """Return the status with the longest message that the text holds."""
    lowered = text.lower()
    library = "NCCL" if "nccl" in lowered else "runtime"
    held = (e for e in all_statuses() if e.library == library and e.message.lower() in lowered)
    return max((e for e in held if e.message), key=lambda each: len(each.message), default=None)
