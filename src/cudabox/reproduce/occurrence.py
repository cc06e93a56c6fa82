"""With which versions of CUDA, gcc and PyTorch the error that `cudabox repro` seeks can occur.

A diagnosis names the versions that cure its error, mostly from the index of what each release has.
The error can occur with the others.
"""

import re
from dataclasses import dataclass

from cudabox.logs.facts import Trust
from cudabox.model.versions import Range, version_order
from cudabox.reproduce.bug_report import BugReport

_REMEDY_FOR = {"cuda": "cuda ", "gcc": "(?:gcc|compiler) ", "torch": "pip torch ?"}


@dataclass(frozen=True)
class Cure:
    """The versions of one tool with which an error goes away."""

    ranges: tuple[Range, ...] = ()
    direction: str | None = None  # "older" or "newer", where no more is known than that

    def rules_out(self, version: str) -> bool:
        return any(version in each for each in self.ranges)

    def rank(self, version: str, wanted: str) -> tuple[bool, bool, tuple[int, int]]:
        """Return a sort key for substitutes of `wanted`. Those that may cure the error go last."""
        ours, theirs = version_order(version), version_order(wanted)
        ours = ours[: len(theirs)]
        towards = "older" if ours < theirs else "newer" if ours > theirs else "neither"
        return self.rules_out(version), towards == self.direction, distance(version, wanted)


def distance(one: str, other: str) -> tuple[int, int]:
    """Return a sort key for how far apart two versions are: by major version, then by minor."""
    (major, minor), (major2, minor2) = (version_order(f"{each}.0")[:2] for each in (one, other))
    return abs(major - major2), abs((major - major2) * 100 + minor - minor2)


def cures_named(report: BugReport, tool: str) -> list[str]:
    """Return what the error's remedies say of `cuda`, `gcc` or `torch`, as in `<12` or `older`."""
    remedies = (f"{each.verb} {each.argument}" for each in report.remedies)
    return [m[1] for each in remedies if (m := re.fullmatch(f"{_REMEDY_FOR[tool]}(.+)", each))]


def cure_by(report: BugReport, tool: str) -> Cure:
    named = cures_named(report, tool)
    directions = {"older", "newer"} & set(named)
    direction = directions.pop() if len(directions) == 1 else None
    cure = Cure(tuple(filter(None, map(Range.parse, named))), direction)
    # If the reporter has the error with a version that should cure it, it has another cause.
    stated = report.stated(tool)
    if tool == "torch" and stated and report.beliefs[tool].fact.trust == Trust.PROSE:
        return cure  # a sentence often names the PyTorch that the project asks for
    versions = [stated] if stated and "." in stated else [f"{stated}.0", f"{stated}.9"]  # all of X
    return Cure() if all(map(cure.rules_out, versions)) else cure


def can_occur(report: BugReport, cuda: str) -> bool:
    """False if a build that passes with this toolkit says nothing about the reported error."""
    return not cure_by(report, "cuda").rules_out(cuda)
