"""Run a plan as often as `--repeat` asks, then withdraw the results that cannot be trusted."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from cudabox.context.settings import cores
from cudabox.engine.surroundings import folders_of
from cudabox.model.errors import Cancelled, describe
from cudabox.runner.gpus import GpuPool
from cudabox.runner.memory import Memory
from cudabox.runner.plan.tree import Root
from cudabox.runner.results.repeats import unsteady_steps
from cudabox.runner.results.results import Results
from cudabox.runner.scheduler import Allotment, Scheduler
from cudabox.runner.step.state import State
from cudabox.runner.step.steps import Steps
from cudabox.store.store import Store


class Executor(Protocol):
    """Runs a plan's steps somewhere other than on this machine, such as on a cluster."""

    def check(self, store: Store) -> None:
        """Raise if steps cannot be sent there. Nothing has been downloaded yet."""

    def run(self, results: Results, steps: Steps, prepare: Callable[[Root], State]) -> None:
        """Run each step of the plan once its predecessor has passed, and tell the results of it."""


def run_plan(results: Results, steps: Steps, gpus: GpuPool, executor: Executor | None) -> None:
    store, work = results.store, results.work
    toolchain_folders: dict[Root, list[Path]] = {}

    def prepare(root: Root) -> State:
        state = results.hooks.starting_state(root, work.prepare(root))
        toolchain_folders[root] = folders_of(state.toolchain.system)
        if executor is None and any(node.step.gpu for node in root.below()):
            results.hooks.gpus_found(gpus.discover(state.toolchain.system))
        return state

    def diagnose_early() -> None:
        # A step's `metrics` are mostly timings, which a diagnosis running beside it would spoil.
        if not has_timed_steps:
            results.diagnose_early(steps)

    def run_here() -> None:
        machine = Allotment(cores(), Memory.of(steps.engine))
        one_first = work.task.caches_compiles
        scheduler = Scheduler(steps, gpus, results, machine, one_first, diagnose_early)
        scheduler.walk(work.plan, prepare)
        results.errors |= scheduler.raised

    has_timed_steps = any(node.step.metrics for root in work.plan.roots for node in root.below())
    for attempt in range(work.task.request.repeat):
        if attempt:
            results.start_again()
        try:
            if executor:
                executor.run(results, steps, prepare)
            else:
                run_here()
            results.diagnose(steps)
        finally:
            results.end_early_diagnosis()
        _withdraw_passes_on_damage(results, toolchain_folders)
        if store.context.stop.requested:
            break
    for path, cell in zip(work.plan.paths, results.cells, strict=True):
        for node in path:
            if node.step.name in unsteady_steps(cell):
                steps.cache.forget(node)  # the step is flaky, so no later run may reuse a result


def _withdraw_passes_on_damage(results: Results, toolchain_folders: dict[Root, list[Path]]) -> None:
    """Turn a root's cells into errors if its cached toolchain proves to be damaged."""
    with suppress(Cancelled):
        for entry, error in results.store.seals.confirm_passes().items():
            for root, used in toolchain_folders.items():
                if any(each.is_relative_to(entry) for each in used):
                    results.error(root, describe(error))
