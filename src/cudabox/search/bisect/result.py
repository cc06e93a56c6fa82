"""What `cudabox bisect` found, for its reports and JSON."""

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
    """The number that `--metric` asks to bisect."""

    name: str
    kernel: str | None = None  # a regular expression
    threshold: float | None = None  # the worsening that counts as bad; 0.03 is 3%

    def selects(self, metric: Metric) -> bool:
        is_kernel = self.kernel is None or re.search(self.kernel, metric.kernel or "")
        return metric.name == self.name and bool(is_kernel)


@dataclass(frozen=True)
class Point:
    """The result at one version or commit."""

    value: str
    verdict: ProbeVerdict
    cell: CellRecord | None = None  # None if there was nothing to run
    reason: str | None = None  # why it is untested
    title: str | None = None  # a commit's subject


@dataclass(frozen=True)
class Boundary:
    before: Point  # the side of --good
    after: Point
    untested: tuple[Point, ...]  # between the two, so the change may be at any of these
    declarations: tuple[Declarations, ...] = ()  # what changed in the toolkit's headers
    differences: tuple[str, ...] = ()  # what else differs between the sides, such as the compiler
    runs_backwards: bool = False  # `before` is the later version or commit
    shifts: tuple[Shift, ...] = ()  # the numbers that get worse here
    sass_diff: Path | None = None


@dataclass(frozen=True)
class Bisection:
    recipe: str
    axis: str
    command: str
    folder: Path
    held: dict[str, str]  # what was the same in every probe
    points: tuple[Point, ...]  # from --good to --bad
    boundaries: tuple[Boundary, ...]
    notes: tuple[str, ...]
    exit_code: ExitCode
    problem: str | None  # why there is no answer, or only a partial one
    metric: WantedMetric | None = None
