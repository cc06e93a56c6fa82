"""Turn the outcomes of a plan's steps, which cells share, into a record for each cell."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

from cudabox import __version__
from cudabox.analysis.matrix.findings import find
from cudabox.model.errors import CudaboxError
from cudabox.model.limits import cut_log_note
from cudabox.model.lock import lock_path
from cudabox.model.record import (
    RECORD_FORMAT,
    CellRecord,
    CellStatus,
    Metric,
    RecipeRecord,
    RunRecord,
    StepRecord,
)
from cudabox.runner.gpus import record_of
from cudabox.runner.plan.pending import pending_cells
from cudabox.runner.plan.tree import Branch, Node, Root
from cudabox.runner.results.omissions import omissions_note
from cudabox.runner.results.predictions import predict
from cudabox.runner.results.repeats import combine
from cudabox.runner.results.run_folder import RECORD_FILE, RunFolder
from cudabox.runner.results.verdicts import conclude, judge
from cudabox.runner.seams import RunHooks, Work
from cudabox.runner.step.state import Failure, Outcome, State
from cudabox.runner.step.steps import Steps
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.toolchains import Toolchain

if TYPE_CHECKING:  # a run with no failure need not import the diagnosis
    from cudabox.runner.results.causes import Causes

_SAVE_EVERY_SECONDS = 1.0


@dataclass
class Results:
    """The `StepListener` of a run, which keeps the run's record up to date in its folder."""

    store: Store
    work: Work
    engine_name: str
    folder: RunFolder
    hooks: RunHooks

    def __post_init__(self) -> None:
        self.record: RunRecord  # once the run has finished
        self._observer = self.store.context.observer
        self._recipe, self._request = self.work.task.recipe, self.work.task.request
        self._notes = dict.fromkeys(self.work.notes())
        self._toolchains: dict[str, Toolchain] = {}
        self._started = datetime.now(timezone.utc)
        self._unsaved = True
        self._next_save = 0.0
        self._attempts: list[list[CellRecord]] = []  # the cells of each --repeat
        self.failures: dict[int, Failure] = {}  # each cell's latest, by its position
        self.errors: dict[int, Exception] = {}  # likewise, what its steps raised on this machine
        self.start_again()

    def start_again(self) -> None:
        pending = pending_cells(self._recipe, self.work.plan, self._request.rerun_command)
        self._cells = self.hooks.starting_cells(pending, self.folder)
        self._attempts.append(self._cells)
        self._failures: list[Failure] = []
        self._causes: Causes | None = None
        title, repeat = f"{self._recipe.name} on {self.engine_name}", self._request.repeat
        if repeat > 1:
            title += f", attempt {len(self._attempts)} of {repeat}"
        self._observer.planned(title, tuple(self._cells))
        for cell in self._cells:
            if cell.status != "not-run":
                self._observer.cell_finished(cell)

    @property
    def cells(self) -> tuple[CellRecord, ...]:
        return tuple(map(combine, zip(*self._attempts, strict=True)))

    def diagnose_early(self, steps: Steps) -> None:
        """Diagnose the failures so far while steps still run. All toolchains must be ready."""
        if self._failures:
            self._causes_with(steps).look_ahead(self._failures)

    def end_early_diagnosis(self) -> None:
        if self._causes:
            self._causes.wait()

    def _causes_with(self, steps: Steps) -> "Causes":
        from cudabox.runner.results.causes import Causes
        from cudabox.runner.results.witnesses import Questions

        if self._causes is None:
            questions = Questions(steps, self._toolchains.values())
            self._causes = Causes(self.work.task.rules, questions, self.work.omissions)
        return self._causes

    def diagnose(self, steps: Steps) -> None:
        """Diagnose an attempt's failures at its end, when they can be compared with other cells."""
        if self._failures:
            with self._observer.activity("looking for causes"):
                self._cells[:] = self._causes_with(steps).added_to(self._cells, self._failures)
            if note := omissions_note(self.work.omissions):
                self._notes[note] = None

    def finish(self) -> "Results":
        interrupted, require_gpu = self.store.context.stop.interrupted, self._request.require_gpu
        code, error = conclude(self.cells, interrupted, require_gpu)
        saved = self._save(int(code), error)
        self.record = self.hooks.conclude(saved)
        if self.record is not saved:
            self.folder.save(self.record)
        return self

    def prepared(self, root: Root, state: State) -> None:
        record = state.toolchain.record
        self._toolchains[record.id] = state.toolchain
        self._update(root.cells, toolchain=record, source=state.source, built_from=state.origins)

    def started(self, node: Node) -> None:
        """Announce a step. Worker threads call this method, and no other."""
        self._observer.step_started(node.step.name, self._ids(node))

    def finished(self, node: Node, state: State, outcome: Outcome) -> None:
        self.hooks.step_finished(node, outcome)
        step = self._step_record(node, outcome)
        if step.reason and (excuse := self.hooks.excuse(node, outcome)):
            self._record_step(node, replace(step, status="error", reason=excuse, exit_code=None))
            self._conclude(node.cells, "error", excuse)
            return
        self._record_step(node, step)
        if outcome.result.metrics:
            self._add_metrics(node, outcome.result.metrics)
        if outcome.left_out:
            self._notes[cut_log_note(step.name)] = None
        if step.reason:
            self._failures.append(Failure(node, state, outcome))
            self.failures.update(dict.fromkeys(node.cells, self._failures[-1]))
            self._update(node.cells, failed_step=step.name)
            self._conclude(node.cells, "failed", step.reason)
        else:
            if self._recipe.targets:
                self._add_predictions(node, step)
            ending = (each for each in node.cells if self.work.plan.paths[each][-1] is node)
            self._conclude(ending, "passed")

    def _step_record(self, node: Node, outcome: Outcome) -> StepRecord:
        """Copy the step's log and artifacts into the run's folder, and return its record."""
        result, gpus, label = outcome.result, list(map(record_of, outcome.gpus)), self._label(node)
        log, artifacts = self.folder.keep_step(label, outcome.log, result.tree, node.artifacts)
        return StepRecord(
            name=node.step.name,
            status="failed" if result.reason else "passed",
            seconds=round(result.seconds, 3),
            cached=outcome.cached,
            log=log,
            exit_code=None if result.timed_out else result.exit_code,
            timed_out=result.timed_out,
            reason=result.reason,
            gpu=gpus[0] if gpus else None,
            further_gpus=tuple(gpus[1:]),
            artifacts=artifacts,
            limit=outcome.limit,
            left_out=outcome.left_out,
            matched=outcome.matched,
            node=outcome.host,
            compiled_cuda=result.compiled_cuda,
            compiled_sources=tuple(result.compiled_sources),
            failed_sources=tuple(result.failed_sources or ()),
            not_checked=tuple(result.not_checked),
        )

    def no_gpu(self, node: Node, reason: str) -> None:
        reason = self.hooks.left_without_gpu(node, reason)
        self._record_step(node, StepRecord(node.step.name, "not-run", reason=reason))
        self._conclude(node.cells, "built", reason)

    def error(self, branch: Branch, reason: str) -> None:
        if isinstance(branch, Node):
            self._record_step(branch, StepRecord(branch.step.name, "error", reason=reason))
        self._conclude(branch.cells, "error", reason)

    def save_if_due(self) -> None:
        """Save the record now and then, so that even a killed run leaves its finished cells."""
        if self._unsaved and (before := time.monotonic()) >= self._next_save:
            self._save(None, None)
            spent = time.monotonic() - before
            # 5% of the time at most.
            self._next_save = before + max(_SAVE_EVERY_SECONDS, 20 * spent)

    def _save(self, exit_code: int | None, error: str | None) -> RunRecord:
        recipe, cover, cells = self._recipe, self._request.cover, self.cells
        record = RunRecord(
            format=RECORD_FORMAT,
            cudabox=__version__,
            recipe=RecipeRecord(recipe.name, str(recipe.path), recipe.sha256),
            path=str(self.folder.path / RECORD_FILE),
            started=self._started.isoformat(timespec="seconds"),
            seconds=round((datetime.now(timezone.utc) - self._started).total_seconds(), 3),
            engine=self.engine_name,
            exit_code=exit_code,
            error=error,
            cells=cells,
            toolchains={key: each.parts for key, each in self._toolchains.items()},
            lock=str(lock_path(recipe.path)) if self.store.context.pins.lock else None,
            notes=tuple(self._notes),
            splits=(self.work.split,) if self.work.split else (),
            findings=() if exit_code is None else find(cells, is_subset=bool(cover)),
            cover=cover,
        )
        self.folder.save(record := self.hooks.amend(record))
        self._unsaved = False
        return record

    def _ids(self, node: Node) -> list[str]:
        return [self._cells[position].id for position in node.cells]

    def _label(self, node: Node) -> str:
        """Name a step's log after the step and the axis values that all its cells share."""
        first, *others = (self._cells[position].axes for position in node.cells)
        common = [v for axis, v in first.items() if all(o.get(axis) == v for o in others)]
        return "-".join([node.step.name, *common])

    def _update(self, positions: Iterable[int], **changes: Any) -> None:
        for position in positions:
            self._cells[position] = replace(self._cells[position], **changes)
        self._unsaved = True

    def _record_step(self, node: Node, step: StepRecord) -> None:
        for position in node.cells:
            cell = self._cells[position]
            steps = tuple(step if old.name == step.name else old for old in cell.steps)
            self._update([position], steps=steps, compiled_cuda=_any_compiled(steps))
        self._observer.step_finished(step, self._ids(node))

    def _add_metrics(self, node: Node, stored: Sequence[Mapping[str, Any]]) -> None:
        step = node.step
        env = [(setting.name, setting.template) for setting in step.env]
        command = digest_of(step.run, step.directory, env)[:12]
        read = (Metric(**{**fields, "step": step.name, "command": command}) for fields in stored)
        metrics = tuple(
            replace(each, samples=tuple(each.samples), places=tuple(each.places)) for each in read
        )
        for position in node.cells:
            self._update([position], metrics=self._cells[position].metrics + metrics)

    def _add_predictions(self, node: Node, step: StepRecord) -> None:
        predictions = list(predict(step.artifacts, self._recipe.targets))
        names = {each.artifact for each in predictions}
        for position in node.cells:
            kept = (old for old in self._cells[position].predictions if old.artifact not in names)
            self._update([position], predictions=(*kept, *predictions))

    def _conclude(
        self, positions: Iterable[int], status: CellStatus, reason: str | None = None
    ) -> None:
        for position in positions:
            cell, steps = self.work.plan.cells[position], self._cells[position].steps
            try:
                expected, entry = judge(self._recipe, cell, status, steps)
                ending = {"status": status, "reason": reason}
            except CudaboxError as error:  # the search for the known failure's pattern failed
                expected, entry, ending = None, None, {"status": "error", "reason": str(error)}
            known = entry.reason if entry else None
            self._update([position], **ending, expected=expected, known_failure=known)
            self._observer.cell_finished(self._cells[position])
            if self._request.fail_fast and expected is False:
                self.store.context.stop.request()


def _any_compiled(steps: Sequence[StepRecord]) -> bool | None:
    """Tell whether any step that ran compiled CUDA code, or None if that cannot be told."""
    answers = {step.compiled_cuda for step in steps if step.status in ("passed", "failed")}
    if True in answers:
        return True
    return False if answers == {False} else None
