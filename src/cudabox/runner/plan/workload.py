"""Turn a recipe into cells and a plan, and provide the toolchains and sources that they need."""

import shlex
import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial

from cudabox.context.pins import LockInUse
from cudabox.context.progress import Missing
from cudabox.fetch.sources.folders import Omission
from cudabox.fetch.sources.patches import patched
from cudabox.fetch.sources.sources import Sources, SourceTree
from cudabox.model.errors import CudaboxError, GoneError, NetworkError, UnavailableError, UsageError
from cudabox.model.lock import lock_path
from cudabox.model.recipe import Cell, FolderSource, Source
from cudabox.model.record import Split
from cudabox.model.versions import parse_version
from cudabox.model.wording import listed
from cudabox.recipe.lock_file import read_lock
from cudabox.recipe.matrix import expand, select
from cudabox.runner.plan.cover import cover_pairs
from cudabox.runner.plan.pending import unseen_axis_notes
from cudabox.runner.plan.request import Task
from cudabox.runner.plan.shards import take_shard
from cudabox.runner.plan.tree import Root, bind_variables, make_plan, refuse_idle_cells
from cudabox.runner.step.state import State, initial_state
from cudabox.store.store import Store
from cudabox.toolchain.interface import GetEngine, Spec
from cudabox.toolchain.toolchains import Toolchain, Toolchains

_MOST_CELLS_NAMED = 3


class Workload:
    """The cells of a recipe, ready for a session to run. Implements the `Work` protocol."""

    def __init__(
        self,
        task: Task,
        store: Store,
        engine: GetEngine,
        cells: Sequence[Cell] | None = None,
        earlier: "Workload | None" = None,
    ) -> None:
        """`cells` replace the recipe's own. Toolchains and sources of `earlier` are reused."""
        self.task = task
        self.store = store
        self.engine = engine
        recipe = task.recipe
        if earlier and earlier.task.needs.is_like(task.needs):
            self.toolchains = earlier.toolchains
        self.sources = Sources(store, recipe.path, task.permit_submodule, task.request.no_cache)
        if earlier:
            self.sources.omissions = earlier.omissions
        self.omissions: dict[str, Omission] = self.sources.omissions
        self._trees: dict[Hashable, SourceTree] = earlier._trees if earlier else {}
        # Once set, no workload of this command uses the compiler cache, whatever its recipe says.
        self.without_compiler_cache = store.once("without the compiler cache", threading.Event)
        self._reading = threading.Lock()
        self.split: Split | None = None
        if task.is_listed_as_written:
            self.plan = make_plan(recipe, expand(recipe))
            return
        versions = self.toolchains.versions
        if cells is None:
            cells = select(recipe, expand(recipe, versions.resolve), task.request.cells)
        self._total_cells = len(cells)
        if task.request.cover:
            self.require_known_cells()
            cells = cover_pairs(cells)
        self._covering_cells = len(cells)
        task.check_permissions(cells)
        self.plan = make_plan(recipe, cells)
        refuse_idle_cells(recipe, self.plan, lambda cell: not versions.problem(Spec.of(cell)))
        if task.request.shard is not None:
            self.require_known_cells()
            self.plan, self.split = take_shard(recipe, self.plan, task.request.shard)
        self.specs = list(dict.fromkeys(root.toolchain for root in self.plan.roots))
        if task.request.locked and (unpinned := self.unpinned()):
            raise store.context.pins.stale(unpinned[0])

    @cached_property
    def toolchains(self) -> Toolchains:
        """The provider of toolchains, made on demand since it may inspect this machine."""
        return Toolchains(self.store, self.engine, self.task.needs)

    def varied(self, task: Task, cells: Sequence[Cell] | None = None) -> "Workload":
        """Plan other cells for a search, on the sources as first read, ignoring later edits."""
        return Workload(task, self.store, self.engine, cells, self)

    def only_cell(self) -> Cell:
        if len(self.plan.cells) > 1:
            raise too_many_cells([cell.id for cell in self.plan.cells])
        return self.plan.cells[0]

    def require_known_cells(self) -> None:
        """Raise if `latest` or a range is unresolved, because its index could not be reached."""
        if self.task.is_listed_as_written:
            self.task.check_permissions(self.plan.cells)
        for (_, requested, _), error in self.toolchains.versions.unresolved.items():
            if isinstance(error, NetworkError) and not parse_version(requested):
                raise error

    def unpinned(self) -> list[str]:
        """Return what the cells need and the lock, if there is one, does not pin."""
        lock = self.store.context.pins.lock
        if lock is None:
            return []
        toolchains = (self.toolchains.name(spec) for spec in self.specs)
        sources = (
            self.sources.pin_name(source)
            for source in self._all_sources()
            if not isinstance(source, FolderSource) and self.sources.is_pinned(source)
        )
        lacking = [name for name in toolchains if name not in lock.toolchains]
        return list(dict.fromkeys(lacking + [name for name in sources if name not in lock.sources]))

    def _all_sources(self) -> list[Source]:
        return list(dict.fromkeys(source for root in self.plan.roots for source in root.sources))

    def notes_on_sources(self) -> list[str]:
        return list(self.sources.notes(self._all_sources()))

    def notes(self) -> list[str]:
        notes = list(unseen_axis_notes(self.task.recipe, self.plan))
        notes += self.notes_on_sources()
        if self.task.request.cover:
            notes.append(
                f"--cover pairs chose {self._covering_cells} of {self._total_cells} cells, so a "
                "failure that takes three values together may be missed"
            )
        if unpinned := self.unpinned():
            path = lock_path(self.task.recipe.path)
            notes.append(f"{path} does not pin {listed(unpinned, 1)}: run `cudabox lock`")
        by_os: dict[str | None, dict[str, None]] = {}
        for spec in self.specs:
            if spec.os is None and not self.toolchains.versions.problem(spec):
                by_os.setdefault(self.toolchains.with_system(spec).os, {})[spec.cuda] = None
        if len(by_os) > 1:
            which = "; ".join(f"{', '.join(each)} on {system}" for system, each in by_os.items())
            notes.append(f"no one system has all these CUDA versions, so it varies too: {which}")
        return notes

    def missing(self) -> tuple[list[Missing], list[str]]:
        """Return the downloads that the cells need, and why any cannot be had."""
        downloads, problems = [], []
        for spec in self.specs:
            try:
                downloads += self.toolchains.missing(spec)
            except UnavailableError as error:
                problems.append(str(error))
        for root in self.plan.roots:
            downloads += self.sources.missing(root.sources)
        return list(dict.fromkeys(downloads)), problems

    def downloads(self) -> list[Missing]:
        return [each for each in self.missing()[0] if each.is_certain]

    def head_starts(self) -> list[Callable[[], object]]:
        """Return the tasks to start early: providing the first toolchain, and downloading all."""
        # The base system takes longest, so sources and toolkits arrive while it installs.
        first = [partial(self.toolchains.provide, spec) for spec in self.specs[:1]]
        return [*first, *(partial(self.toolchains.download, spec) for spec in self.specs)]

    def prepare(self, root: Root) -> State:
        """Provide a root's sources and toolchain, and return its first steps' input state."""
        self.toolchains.check_resolved(root.toolchain)
        try:
            source = self.source_of(root)
            toolchain = self.toolchains.provide(root.toolchain)
        except GoneError as error:
            if (lock := self.store.context.pins.lock) is None:
                raise
            hint = (
                f"nothing else is taken in place of what {lock_path(self.task.recipe.path)} pins; "
                f"use a mirror that has the files of {lock.date}, or run `cudabox lock --update`"
            )
            raise GoneError(error.message, hint=hint) from None
        if self.task.caches_compiles and not self.without_compiler_cache.is_set():
            toolchain = self._with_compiler_cache(toolchain)
        try:
            bind_variables(self.task.recipe, self.plan, root, toolchain.variables)
        except UsageError as error:  # only the image could tell, and other cells may have run
            raise CudaboxError(error.message, hint=error.hint, where=error.where) from None
        return initial_state(toolchain, source, self.engine())

    def source_of(self, root: Root) -> SourceTree:
        with self._reading:
            if (root.sources, ()) not in self._trees:
                self._trees[root.sources, ()] = self.sources.prepare(root.sources)
            if (key := (root.sources, root.patches)) not in self._trees:
                plain, home = self._trees[root.sources, ()], self.task.recipe.path.parent
                self._trees[key] = patched(self.store, plain, root.patches, root.sources[0], home)
            return self._trees[key]

    def _with_compiler_cache(self, toolchain: Toolchain) -> Toolchain:
        from cudabox.toolchain.compilers.cache import compiled_folder, with_compiler_cache

        is_lasting = toolchain.is_reproducible and not self.task.request.no_cache
        whose = (self.task.recipe.path, is_lasting)
        # A search makes a workload for each of its trials, and they all share the folder.
        folder = self.store.once(("compiled", *whose), partial(compiled_folder, self.store, *whose))
        try:
            return with_compiler_cache(self.store, self.engine(), toolchain, folder)
        except UnavailableError as error:  # it changes no result, so the run can do without
            text = f"compiling without the compiler cache: {error.message}"
            self.store.context.note_once(text, text)
            return toolchain


def too_many_cells(ids: Sequence[str]) -> UsageError:
    some = " or ".join(shlex.quote(each) for each in ids[:_MOST_CELLS_NAMED])
    return UsageError(f"{len(ids)} cells match", hint=f"choose one, such as {some}", where="--cell")


def read_pins(task: Task) -> LockInUse:
    """Read the recipe's lock file, if it has one. With --locked it is required."""
    path, is_strict = lock_path(task.recipe.path), task.request.locked
    if task.uses_host:
        if is_strict:
            raise cannot_lock_host("--locked")
        return LockInUse()
    lock = read_lock(path)
    if lock is None and is_strict:
        raise UsageError("there is no lock", hint="run `cudabox lock`", where=str(path))
    return LockInUse(lock, str(path), is_strict)


def cannot_lock_host(where: str) -> UsageError:
    message = "this machine's own toolkits and system cannot be pinned"
    hint = "use --toolkits slim or nvidia, without `os: host`"
    return UsageError(message, hint=hint, where=where)
