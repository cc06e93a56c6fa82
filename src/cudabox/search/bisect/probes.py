"""Run one cell at many points of a scale."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from cudabox.analysis.matrix.numbers import number
from cudabox.mend.trials import Trial, Trials
from cudabox.model.errors import CudaboxError, NetworkError, UsageError
from cudabox.model.recipe import COMPILER_AXES, Cell, Value
from cudabox.runner.plan.request import Task
from cudabox.runner.plan.workload import Workload
from cudabox.search.bisect.scales import Scale
from cudabox.toolchain.interface import Spec
from cudabox.toolchain.toolchains import Toolchain


@dataclass(frozen=True)
class Probe:
    trial: Trial | None  # None if there was nothing to run
    reason: str | None = None  # why it tells nothing
    is_fault: bool = False  # whether that reason is cudabox's own trouble, such as the network


@dataclass
class Prober:
    """Runs the cell at points of the scale, and keeps the result of each."""

    work: Workload  # the latest, which lends the next one its toolchains and sources
    trials: Trials
    scale: Scale
    axis: str
    cell: Cell
    task: Task

    def __post_init__(self) -> None:
        self._held: Mapping[str, Value] = {}
        self._is_free: dict[str, bool] = {}
        self.probes: dict[str, Probe] = {}

    def hold(self, values: Mapping[str, Value]) -> None:
        """Start anew, with these axes added to every cell."""
        self._held, self._is_free, self.probes = values, {}, {}

    def _changes(self, point: str) -> dict[str, Value]:
        return {**self._held, self.axis: self.scale.value(point)}

    def _replaced_axes(self) -> set[str]:
        """Return the axes whose values a probe does not keep. One compiler displaces another."""
        changed = {*self._held, self.axis}
        return changed.union(COMPILER_AXES) if changed.intersection(COMPILER_AXES) else changed

    def _cell_at(self, point: str) -> Cell:
        changes, gone, cell = self._changes(point), self._replaced_axes(), self.cell
        axes = {a: v for a, v in cell.axes.items() if a not in gone or a in changes}
        fixed = {a: v for a, v in cell.fixed.items() if a not in gone}
        return replace(cell, axes=axes | changes, fixed=fixed)

    def _workload(self, points: Sequence[str], task: Task | None = None) -> Workload:
        self.work = self.work.varied(task or self.task, list(map(self._cell_at, points)))
        return self.work

    def can_run(self, point: str) -> bool:
        """Tell whether a point's toolchain can be had. If not, enter it as an untested probe."""
        try:
            work = self._workload([point])
            work.toolchains.check_resolved(work.specs[0])
        except CudaboxError as error:
            # The hint is a list of other versions, or advice on a recipe that is right as it is.
            self.probes[point] = Probe(None, error.message, isinstance(error, NetworkError))
            return False
        return True

    def require(self, point: str, where: str) -> None:
        """Raise if an end names a version that cannot be had."""
        work = self._workload([point])
        if error := work.toolchains.versions.problem(work.specs[0]):
            kind = UsageError if isinstance(error, UsageError) else CudaboxError
            raise kind(error.message, hint=error.hint, where=where)

    def is_free(self, point: str) -> bool:
        """Tell whether the step cache has a point's result."""
        if point not in self._is_free:
            self._is_free[point] = False
            with suppress(CudaboxError):
                if self.scale.may_be_cached(point):
                    self._is_free[point] = self.trials.is_cached(self._workload([point]))
        return self._is_free[point]

    def trial(self, point: str) -> Trial:
        """Return the trial of a point that is known to have run."""
        trial = self.probes[point].trial
        assert trial is not None
        return trial

    def toolchain(self, point: str) -> Toolchain:
        work = self._workload([point])
        return work.toolchains.provide(work.specs[0])

    def fetch_meanwhile(self, points: Sequence[str]) -> None:
        if self.axis != "cuda":
            return
        for point in points:
            with suppress(CudaboxError):
                work = self._workload([point])
                self.trials.fetch_meanwhile(work, Spec.of(work.plan.cells[0]))

    def run(self, points: Sequence[str]) -> None:
        self._run([each for each in points if each not in self.probes], self.task)

    def run_in_turn(self, points: Sequence[str], rounds: int) -> None:
        """Run the steps with `metrics` anew for each point, one after another, so many times."""
        request = replace(self.task.request, repeat=rounds, remeasure=True)
        self._run(points, replace(self.task, request=request))

    def _run(self, points: Sequence[str], task: Task) -> None:
        points = list(filter(self.can_run, points))
        if not points:
            return
        observer = self.work.store.context.observer
        observer.note(f"trying {self.axis} {', '.join(each[:12] for each in points)}")
        trials = self.trials.run(self._workload(points, task))
        for point, trial in zip(points, trials, strict=True):
            if trial.record.status == "not-run":
                continue
            record = replace(trial.record, rerun=self._rerun(point, trial.cell))
            reason = trial.obstacle
            self.probes[point] = Probe(replace(trial, record=record), reason, trial.is_fault)
            printed = [metric for metric in record.metrics if not metric.kernel]
            numbers = "".join(f", {metric.name} {number(metric.value)}" for metric in printed)
            observer.note(f"{self.axis} {point[:12]} {trial.in_words()}{numbers}")
        self.work.store.context.stop.check()

    def _rerun(self, point: str, cell: Cell) -> str:
        request, changes, gone = self.task.request, self._changes(point), self._replaced_axes()
        kept = [each for each in request.overrides if each.partition("=")[0] not in gone]
        overrides = [*kept, *(f"{axis}={value.name}" for axis, value in changes.items())]
        return replace(request, overrides=overrides).rerun_command(cell)
