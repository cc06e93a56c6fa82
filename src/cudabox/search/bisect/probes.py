"""For `cudabox bisect`: run one cell of the matrix at several *points* (versions or commits)."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from cudabox.analysis.matrix.numbers import number
from cudabox.mend.trials import Trial, Trials
from cudabox.model.errors import CudaboxError, NetworkError, UsageError
from cudabox.model.recipe import COMPILER_AXES, Cell, Value
from cudabox.runner.plan.request import Task
from cudabox.runner.plan.workload import Workload
from cudabox.search.bisect.scales import Scale, short
from cudabox.toolchain.interface import Spec
from cudabox.toolchain.toolchains import Toolchain


@dataclass(frozen=True)
class Probe:
    trial: Trial | None  # the cell's run at this point; None if its toolchain is unavailable
    reason: str | None = None  # why the result is inconclusive; None if it is usable
    is_fault: bool = False  # whether that reason is cudabox's own trouble, such as the network


@dataclass
class Prober:
    """Runs the cell with `axis` set to each point, and keeps the results in `probes`."""

    work: Workload  # the most recent plan; the next one reuses its toolchains and sources
    trials: Trials  # runs the plans
    scale: Scale  # turns a point into a value of the axis
    axis: str
    cell: Cell
    task: Task  # the recipe, with the command's options

    def __post_init__(self) -> None:
        self._pinned_axes: Mapping[str, Value] = {}
        self._is_cached: dict[str, bool] = {}
        self.probes: dict[str, Probe] = {}

    def restart_with(self, values: Mapping[str, Value]) -> None:
        """Drop all results, and pin these axes from now on, such as one gcc for every toolkit."""
        self._pinned_axes, self._is_cached, self.probes = values, {}, {}

    def _changes(self, point: str) -> dict[str, Value]:
        return {**self._pinned_axes, self.axis: self.scale.value(point)}

    def _replaced_axes(self) -> set[str]:
        """Return the axes that a probe overrides. Setting clang also drops gcc, and vice versa."""
        changed = {*self._pinned_axes, self.axis}
        return changed.union(COMPILER_AXES) if changed.intersection(COMPILER_AXES) else changed

    def _cell_at(self, point: str) -> Cell:
        changes, replaced, cell = self._changes(point), self._replaced_axes(), self.cell
        dropped = replaced - changes.keys()  # an axis that only changes keeps its place in the id
        axes = {a: v for a, v in cell.axes.items() if a not in dropped}
        fixed = {a: v for a, v in cell.fixed.items() if a not in replaced}  # outside the matrix
        return replace(cell, axes=axes | changes, fixed=fixed)

    def _plan_for(self, points: Sequence[str], task: Task | None = None) -> Workload:
        self.work = self.work.varied(task or self.task, list(map(self._cell_at, points)))
        return self.work

    def can_run(self, point: str) -> bool:
        """Whether a point's toolchain is available. If not, record the point as untested."""
        try:
            work = self._plan_for([point])
            work.toolchains.check_resolved(work.specs[0])
        except CudaboxError as error:
            # Drop error.hint: it lists other versions, or advises changing a correct recipe.
            self.probes[point] = Probe(None, error.message, isinstance(error, NetworkError))
            return False
        return True

    def require_available(self, point: str, option: str) -> None:
        """Raise if the version of --good or --bad is unavailable. `option` says which it is."""
        work = self._plan_for([point])
        if error := work.toolchains.versions.problem(work.specs[0]):
            kind = UsageError if isinstance(error, UsageError) else CudaboxError  # for exit code 2
            raise kind(error.message, hint=error.hint, where=option)

    def is_cached(self, point: str) -> bool:
        """Tell whether the step cache has a point's result."""
        if point not in self._is_cached:
            self._is_cached[point] = False
            with suppress(CudaboxError):
                if self.scale.may_be_cached(point):
                    self._is_cached[point] = self.trials.is_cached(self._plan_for([point]))
        return self._is_cached[point]

    def trial(self, point: str) -> Trial:
        """Return the trial of a point that is known to have run."""
        trial = self.probes[point].trial
        assert trial is not None
        return trial

    def toolchain(self, point: str) -> Toolchain:
        work = self._plan_for([point])
        return work.toolchains.provide(work.specs[0])

    def prefetch_toolkits(self, points: Sequence[str]) -> None:
        if self.axis != "cuda":
            return
        for point in points:
            with suppress(CudaboxError):
                work = self._plan_for([point])
                self.trials.fetch_meanwhile(work, Spec.of(work.plan.cells[0]))

    def run(self, points: Sequence[str]) -> None:
        self._run([each for each in points if each not in self.probes], self.task)

    def run_interleaved(self, points: Sequence[str], rounds: int) -> None:
        """Rerun the steps that print metrics as A, B, A, B…, so that drift hits all alike."""
        request = replace(self.task.request, repeat=rounds, remeasure=True)
        self._run(points, replace(self.task, request=request))

    def _run(self, points: Sequence[str], task: Task) -> None:
        points = list(filter(self.can_run, points))
        if not points:
            return
        observer = self.work.store.context.observer
        observer.note(f"trying {self.axis} {', '.join(short(each) for each in points)}")
        trials = self.trials.run(self._plan_for(points, task))
        for point, trial in zip(points, trials, strict=True):
            if trial.record.status == "not-run":
                continue
            record = replace(trial.record, rerun=self._rerun_command(point, trial.cell))
            reason = trial.obstacle
            self.probes[point] = Probe(replace(trial, record=record), reason, trial.is_fault)
            printed = [metric for metric in record.metrics if not metric.kernel]  # by a step
            numbers = "".join(f", {metric.name} {number(metric.value)}" for metric in printed)
            observer.note(f"{self.axis} {short(point)} {trial.in_words()}{numbers}")
        self.work.store.context.stop.check()

    def _rerun_command(self, point: str, cell: Cell) -> str:
        request, changes, replaced = self.task.request, self._changes(point), self._replaced_axes()
        kept = [each for each in request.overrides if each.partition("=")[0] not in replaced]
        overrides = [*kept, *(f"{axis}={value.name}" for axis, value in changes.items())]
        return replace(request, overrides=overrides).rerun_command(cell)
