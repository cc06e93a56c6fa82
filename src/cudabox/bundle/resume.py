"""`cudabox resume`: plan and run a bundle's remaining steps, and add them to the build's record."""

import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from cudabox.analysis.matrix.findings import find
from cudabox.bundle.listings import carried, left_out
from cudabox.bundle.manifest import Bundle, Manifest, open_bundle
from cudabox.bundle.missing_files import MissingFiles
from cudabox.bundle.placeholders import Placeholders
from cudabox.bundle.systems import Systems
from cudabox.context.cancellation import Stop
from cudabox.context.context import Context
from cudabox.context.progress import Missing, Observer
from cudabox.context.settings import LOCAL, load_settings
from cudabox.engine.interface import Engine, Exit, Gpu, Job
from cudabox.engine.nvidia import host_gpus
from cudabox.fetch.sources.folders import Omission
from cudabox.model.errors import UsageError
from cudabox.model.images import OFFICIAL_TEMPLATE, parse_template
from cudabox.model.recipe import HOST, Cell, Matrix, Recipe, Value
from cudabox.model.record import BundleRecord, CellRecord, RunRecord, Split, StepRecord
from cudabox.recipe.caches import cache_places
from cudabox.recipe.matrix import select
from cudabox.recipe.permissions import parse_permissions
from cudabox.runner.gpus import choose_gpus, record_of
from cudabox.runner.plan.request import Request, Task
from cudabox.runner.plan.tree import Branch, Cache, Node, Plan, Root
from cudabox.runner.results.run_folder import RunFolder, with_paths
from cudabox.runner.seams import RunHooks
from cudabox.runner.session import Session
from cudabox.runner.step.state import Outcome, State
from cudabox.store.trees import save_tree
from cudabox.toolchain.interface import Spec

_ON_HOST = f"os={HOST}"


@dataclass(frozen=True)
class Resumption(Request):
    """A request to resume, whose `recipe` is the bundle's file."""

    def rerun_command(self, cell: Cell) -> str:
        words = ["cudabox", "resume", str(self.recipe), *self.options()]
        return shlex.join([*words, "--cell", cell.id])


def resume(request: Resumption, observer: Observer, stop: Stop) -> RunRecord:
    settings = load_settings({**request.flags, "on": LOCAL})
    allowed = parse_permissions(request.allow)
    for override in request.overrides:
        if override != _ON_HOST:
            hint = f"only {_ON_HOST} can be set here; give the others to `cudabox run`"
            raise UsageError("the cells are built already", hint=hint, where=f"--set {override}")
    with Session(Context(settings, stop, observer)) as session:
        bundle = open_bundle(session.store, request.recipe)
        task = Task(request, settings, _recipe_of(bundle), settings.toolkits, allowed)
        if settings.rules:
            _ = task.rules  # load them now, so that a mistake in them shows before any step
        work = _BundleWork(task, session, bundle)
        return session.run(work, _ResumingHooks(work)).record


def _cells_of(manifest: Manifest) -> list[Cell]:
    return [
        Cell(
            {axis: Value(name, packed.texts.get(axis)) for axis, name in cell.axes.items()},
            {axis: Value(*value) for axis, value in packed.fixed.items()},
            cell.row,
        )
        for cell, packed in zip(manifest.record.cells, manifest.cells, strict=True)
    ]


def _recipe_of(bundle: Bundle) -> Recipe:
    """Rebuild the parts of the bundle's recipe that are needed to choose and judge cells.

    Its path is the bundle's own, so that a stranger's bundle cannot reach a local recipe's caches.
    """
    manifest, cells = bundle.manifest, _cells_of(bundle.manifest)
    axes = {
        axis: tuple(dict.fromkeys(cell.axes[axis] for cell in cells if axis in cell.axes))
        for axis in dict.fromkeys(axis for cell in cells for axis in cell.axes)
    }
    rows: dict[str, dict[str, Value]] = {cell.row: {} for cell in cells if cell.row}
    return Recipe(
        path=bundle.file,
        sha256=manifest.record.recipe.sha256,
        name=manifest.record.recipe.name,
        fixed=cells[0].fixed if cells else {},
        matrix=Matrix(tuple(axes), axes, rows, exclude=(), include=(), where=str(bundle.file)),
        steps=manifest.steps,
        known_failures=manifest.known_failures,
        targets=manifest.targets,
    )


class _BundleWork:
    """The plan for a bundle. It has one root for each point at which cells stopped for a GPU."""

    split: Split | None = None

    def __init__(self, task: Task, session: Session, bundle: Bundle) -> None:
        self.task = task
        self.store = store = session.store
        self.bundle = bundle
        self.omissions: dict[str, Omission] = {}
        self.placeholders = Placeholders(store)
        self._on_host = _ON_HOST in task.request.overrides
        self._systems = Systems(store, session.engine, self.placeholders, bundle, self._on_host)
        self.missing: dict[Node, MissingFiles] = {}
        cells = _cells_of(bundle.manifest)
        chosen = {cell.id for cell in select(task.recipe, cells, task.request.cells)}
        self.bundle_indexes = [index for index, cell in enumerate(cells) if cell.id in chosen]
        self._start_index_of: dict[Root, int] = {}
        self.plan = self._plan([cells[index] for index in self.bundle_indexes])
        self._check_permissions(task.allowed)

    def _plan(self, cells: Sequence[Cell]) -> Plan:
        manifest = self.bundle.manifest
        steps = {step.name: step for step in manifest.steps}
        owner = str(self.bundle.file.resolve())
        roots: dict[int, Root] = {}
        paths: list[list[Node]] = [[] for _ in cells]
        for position, index in enumerate(self.bundle_indexes):
            if (start := manifest.cells[index].start) is None:
                continue
            root = Root(toolchain=Spec(cells[position].axes["cuda"].name), sources=())
            branch: Branch = roots.setdefault(start, root)
            branch.cells.append(position)
            for number in manifest.cells[index].path:
                pending = manifest.pending[number]
                places = cache_places(self.task.recipe, steps[pending.step], pending.caches, ())
                node = Node(
                    step=steps[pending.step],
                    variables=pending.variables,
                    directory=pending.directory,
                    gpu_need=pending.gpu_need,
                    caches=tuple(Cache(place, owner) for place in places),
                    failure_patterns=self.task.recipe.failure_patterns,
                )
                branch = node = branch.children.setdefault(number, node)  # cells may share it
                node.cells.append(position)
                paths[position].append(node)
        self._start_index_of = {root: start for start, root in roots.items()}
        return Plan(cells, list(roots.values()), paths)

    def _permissions(self) -> Iterator[tuple[str, str]]:
        """Yield each permission that the bundle needs, with what asks for it."""
        manifest, on_host = self.bundle.manifest, self._on_host
        for root, start in self._start_index_of.items():
            base = manifest.sandboxes[manifest.starts[start].toolchain].base
            image = parse_template(base.image or OFFICIAL_TEMPLATE).name
            if not (base.key or on_host):
                yield HOST, "the bundle asks to see this machine's system folders"
            if image != parse_template(OFFICIAL_TEMPLATE).name and not on_host:
                yield "image", f"the bundle asks for the image {image}"
            if manifest.host_mounts:
                yield "path", f"the bundle asks to read {', '.join(manifest.host_mounts.values())}"
            for step in (node.step for node in root.below()):
                if step.network or step.fetch:
                    yield "network", f"step `{step.name}` asks for the network"
                if step.secrets:
                    yield "secrets", f"step `{step.name}` asks for {', '.join(step.secrets)}"

    def _check_permissions(self, allowed: Collection[str]) -> None:
        if missing := {name: why for name, why in self._permissions() if name not in allowed}:
            hint = "if you trust this bundle, add " + " ".join(f"--allow {n}" for n in missing)
            raise UsageError("; ".join(missing.values()), hint=hint, where=str(self.bundle.file))

    def downloads(self) -> list[Missing]:
        return []

    def head_starts(self) -> list[Callable[[], None]]:
        return []

    def notes(self) -> list[str]:
        built = self.bundle.manifest.record
        when = built.started.replace("T", " ").replace("+00:00", " UTC")
        return [*built.notes, f"resumed from {self.bundle.file}, built on {built.engine} at {when}"]

    def prepare(self, root: Root) -> State:
        store, bundle = self.store, self.bundle
        cell = bundle.manifest.record.cells[self.bundle_indexes[root.cells[0]]]
        assert cell.toolchain is not None
        restored = self._systems.restore(cell.toolchain)
        start = bundle.manifest.starts[self._start_index_of[root]]
        tree = bundle.listings[start.work]
        missing = MissingFiles(
            left_out(tree), restored.omitted_libraries, restored.other_system, start.caches
        )
        self.missing |= dict.fromkeys(root.below(), missing)
        work = save_tree(store, carried(tree))
        return State(
            restored.toolchain, cell.source or "", work, None, lambda: None, origins=cell.built_from
        )


class _ResumingHooks(RunHooks):
    """Completes the bundle's record, and does not blame the project for an omitted file."""

    def __init__(self, work: _BundleWork) -> None:
        self._work = work
        self._original = work.bundle.manifest.record  # from the machine that built the bundle
        self._host_gpus = cache(host_gpus)
        self._found_gpus: Sequence[Gpu] = ()
        self._notes: dict[str, None] = {}  # an ordered set

    def starting_cells(self, pending: list[CellRecord], folder: RunFolder) -> list[CellRecord]:
        work, cells = self._work, []
        folder.take_over(work.bundle.listings[work.bundle.manifest.run_folder])
        for index, fresh, path in zip(work.bundle_indexes, pending, work.plan.paths, strict=True):
            record = with_paths(self._original.cells[index], lambda name: str(folder.path / name))
            if path:  # the cell has remaining steps, so clear the reason why they did not run
                steps = (
                    StepRecord(step.name, "not-run") if step.status == "not-run" else step
                    for step in record.steps
                )
                record = replace(
                    record,
                    status="not-run",
                    reason=None,
                    expected=None,
                    known_failure=None,
                    steps=tuple(steps),
                    rerun=fresh.rerun,
                )
            cells.append(record)
        return cells

    def gpus_found(self, gpus: Sequence[Gpu]) -> None:
        self._found_gpus = gpus

    def run_job(self, engine: Engine, job: Job) -> Exit:
        return self._work.placeholders.run_watched(engine, job)

    def excuse(self, node: Node, outcome: Outcome) -> str | None:
        missing, is_watched = self._work.missing[node], not self._work.placeholders.ran_unwatched
        if excuse := missing.explain(node, outcome.log, is_watched):
            return excuse
        if missing.work:
            note = f"`{node.step.name}` failed with only those files of /work that `inputs` lists"
            self._notes[note] = None
        return None

    def amend(self, record: RunRecord) -> RunRecord:
        built, bundle, gpu_here = self._original, self._work.bundle, self._first_gpu()
        notes = [*record.notes, *self._notes]
        if self._work.placeholders.ran_unwatched:
            notes.append(
                "only the logs tell here whether a step missed a file that the bundle left out"
            )
        return replace(
            record,
            recipe=built.recipe,
            cells=tuple(replace(cell, resumed_on=cell.gpu or gpu_here) for cell in record.cells),
            toolchains=built.toolchains | record.toolchains,
            lock=built.lock,
            notes=tuple(notes),
            splits=built.splits,
            cover=built.cover,
            findings=record.findings and find(record.cells, is_subset=bool(built.cover)),
            bundle=BundleRecord(str(bundle.file), bundle.size),
        )

    def _first_gpu(self) -> str | None:
        """Return the label of this machine's first GPU, for cells that ran no GPU step here."""
        found = self._found_gpus or self._host_gpus()
        with suppress(UsageError):
            if chosen := choose_gpus(found, self._work.store.context.settings.gpus):
                return record_of(chosen[0]).label
        return None
