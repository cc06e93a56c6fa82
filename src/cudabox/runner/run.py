"""A whole run: recipe, cells, plan, results."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from cudabox.engine.choose import open_engine
from cudabox.engine.interface import Engine
from cudabox.model.errors import CudaboxError, NetworkError, UnavailableError, describe
from cudabox.model.progress import Missing, Observer, Stop
from cudabox.model.recipe import Source
from cudabox.model.record import CellRecord, RunRecord
from cudabox.model.versions import parse_version
from cudabox.recipe.matrix import expand, select
from cudabox.runner.gpus import Gpus
from cudabox.runner.plan import Plan, Root, make_plan, refuse_idle_cells
from cudabox.runner.request import Request, Task, accept
from cudabox.runner.results import Results, pending_cells
from cudabox.runner.scheduler import Scheduler
from cudabox.runner.steps import CachePolicy, State, Steps, initial_state
from cudabox.runner.verdicts import conclude
from cudabox.store.sources import Sources, SourceTree
from cudabox.store.store import Store
from cudabox.toolchain.toolchains import Spec, Toolchains


@dataclass(frozen=True)
class Preview:
    """What a run would do."""

    name: str
    plan: Plan
    cells: list[CellRecord]
    downloads: list[Missing]
    problems: list[str]


class Run:
    def __init__(self, task: Task, store: Store) -> None:
        self._task = task
        self._store = store
        recipe = task.recipe
        self._toolchains = Toolchains(store, recipe, task.toolkits)
        # The recipe is no part of the source, or changing its last step would rerun them all.
        own_files = [recipe.path.resolve(), recipe.path.parent.resolve() / recipe.path.name]
        self._sources = Sources(store, own_files, task.permit_submodule)
        self._trees: dict[tuple[Source, ...], SourceTree] = {}
        self._reading = threading.Lock()
        cells = select(recipe, expand(recipe, self._toolchains.resolve), task.request.cells)
        task.check_permissions(cells)
        self._plan = make_plan(recipe, cells)
        refuse_idle_cells(recipe, self._plan, list(self._toolchains.unresolved))
        self._cells = pending_cells(recipe, self._plan, task.request.rerun_command)

    def preview(self) -> Preview:
        unresolved = self._toolchains.unresolved
        for requested, error in unresolved.items():
            if isinstance(error, NetworkError) and not parse_version(requested):
                raise error  # without the index there is no telling what the cells are
        downloads, problems = self._missing()
        cells = [
            replace(record, reason=str(unresolved.get(Spec.of(cell).cuda, "")) or None)
            for cell, record in zip(self._plan.cells, self._cells, strict=True)
        ]
        problems = list(dict.fromkeys([*(cell.reason for cell in cells if cell.reason), *problems]))
        return Preview(self._task.recipe.name, self._plan, cells, downloads, problems)

    def _missing(self) -> tuple[list[Missing], list[str]]:
        downloads, problems = [], []
        for spec in dict.fromkeys(root.toolchain for root in self._plan.roots):
            try:
                downloads += self._toolchains.missing(spec)
            except UnavailableError as error:
                problems.append(str(error))
        for root in self._plan.roots:
            downloads += self._sources.missing(root.sources)
        return list(dict.fromkeys(downloads)), problems

    def execute(self) -> RunRecord:
        store, request = self._store, self._task.request
        store.observer.will_download([each for each in self._missing()[0] if each.is_certain])
        try:
            engine = open_engine(store)
        except CudaboxError as error:
            results = self._results("none")
            for root in self._plan.roots:
                results.error(root, describe(error))
            return self._finish(results)
        with closing(engine), self._downloading_ahead():
            store.clear_dead_runs(engine.remove_leftovers)
            results = self._results(engine.name)
            gpus = Gpus(store, engine, "profiling" in self._task.allowed)
            policy = CachePolicy(not request.no_cache, not request.retry_failed)
            scheduler = Scheduler(store, Steps(store, engine, policy), gpus, results)
            try:
                scheduler.run(self._plan, lambda root: self._prepare(root, engine, gpus))
            except KeyboardInterrupt:  # in a program that has not set its own handler
                store.stop.interrupt()
                self._finish(results)
                raise
            return self._finish(results)

    def _results(self, engine: str) -> Results:
        recipe, fail_fast = self._task.recipe, self._task.request.fail_fast
        results = Results(self._store, recipe, self._plan, self._cells, engine, fail_fast)
        self._store.observer.planned(f"{recipe.name} on {engine}", tuple(self._cells))
        return results

    def _finish(self, results: Results) -> RunRecord:
        stop, request = self._store.stop, self._task.request
        code, error = conclude(results.cells, stop.interrupted, request.require_gpu)
        return results.save(int(code), error)

    @contextmanager
    def _downloading_ahead(self) -> Iterator[None]:
        """Toolkits download while the base system installs. Their faults surface in `_prepare`."""
        with ThreadPoolExecutor(2) as pool:
            for root in self._plan.roots:
                pool.submit(self._toolchains.download, root.toolchain)
            try:
                yield
            finally:
                self._store.stop.request()

    def _prepare(self, root: Root, engine: Engine, gpus: Gpus) -> State:
        self._toolchains.check_resolved(root.toolchain)
        with self._reading:
            if root.sources not in self._trees:
                self._trees[root.sources] = self._sources.prepare(root.sources)
        toolchain = self._toolchains.provide(root.toolchain, engine)
        if any(node.step.gpu for node in root.below()):
            gpus.discover(toolchain.system)
        return initial_state(toolchain, self._trees[root.sources], engine)


@contextmanager
def start(request: Request, observer: Observer, stop: Stop) -> Iterator[Run]:
    task = accept(request)
    with Store(task.settings, stop, observer) as store:
        yield Run(task, store)
