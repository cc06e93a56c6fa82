"""What a bisection found."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cudabox.analysis.declarations import Declarations
from cudabox.analysis.matrix.numbers import Shift
from cudabox.model.errors import ExitCode
from cudabox.model.record import CellRecord, Metric

ProbeVerdict = Literal["good", "bad", "other-failure", "untested"]


@dataclass(frozen=True)
class WantedMetric:
    """The number that a bisection follows."""

    name: str
    kernel: str | None = None  # a regular expression
    threshold: float | None = None  # a fraction

    def selects(self, metric: Metric) -> bool:
        is_kernel = self.kernel is None or re.search(self.kernel, metric.kernel or "")
        return metric.name == self.name and bool(is_kernel)


@dataclass(frozen=True)
class Point:
    """What one version or commit did."""

    value: str
    verdict: ProbeVerdict
    cell: CellRecord | None = None  # None if there was nothing to run
    reason: str | None = None  # why it is untested
    title: str | None = None  # a commit's subject


@dataclass(frozen=True)
class Boundary:
    before: Point  # the side of --good
    after: Point
    untested: tuple[Point, ...]  # between them, so the change may be at any of these
    declarations: tuple[Declarations, ...] = ()
    differences: tuple[str, ...] = ()  # what else is not the same on both sides
    runs_backwards: bool = False  # `before` is the later version or commit
    shifts: tuple[Shift, ...] = ()  # the numbers that get worse here
    sass_diff: Path | None = None


@dataclass(frozen=True)
class Bisection:
    recipe: str
    axis: str
    command: str
    folder: Path
    held: dict[str, str]
    points: tuple[Point, ...]  # from --good to --bad
    boundaries: tuple[Boundary, ...]
    notes: tuple[str, ...]
    exit_code: ExitCode
    problem: str | None  # why there is no answer, or no whole one
    metric: WantedMetric | None = None
