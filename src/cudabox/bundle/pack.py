"""`cudabox run --bundle`: run each cell up to its first GPU step, and pack what the rest needs.

A `Node` is one step in the plan's tree, which cells may share. A `State` is the toolchain and the
files of /work that a step starts from.
"""

import json
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path

from cudabox.bundle.archive import BundleContents, check_destination
from cudabox.bundle.listings import add_folder, add_stored, list_folder
from cudabox.bundle.manifest import Manifest, PackedCell, PendingStep, StartingPoint
from cudabox.bundle.sandboxes import SandboxPacker
from cudabox.bundle.selection import NVCC, Folder, Selection, command_words, scan_file, to_carry
from cudabox.model.environment import WORK
from cudabox.model.errors import Cancelled, CudaboxError, ExitCode, UsageError, describe
from cudabox.model.record import BundleRecord, RunRecord
from cudabox.runner.plan.request import Request
from cudabox.runner.plan.tree import Node, Root
from cudabox.runner.plan.workload import Workload
from cudabox.runner.results.run_folder import RECORD_FILE, with_paths
from cudabox.runner.seams import RunHooks
from cudabox.runner.session import Session
from cudabox.runner.step.files import has_files
from cudabox.runner.step.state import Outcome, State
from cudabox.store.blobs import blob_path
from cudabox.store.trees import read_listing
from cudabox.toolchain.interface import Spec


@dataclass(frozen=True)
class Order:
    """The bundle that the user asked for."""

    file: Path
    with_base: bool = False
    carry: Sequence[str] = ()  # patterns of paths in the sandbox


def check_order(request: Request, order: Order) -> None:
    """Raise if the bundle's options conflict with the run's, or its file cannot be written."""
    for option, is_given, hint in (
        ("--repeat", request.repeat > 1, "a bundle holds one build of each cell"),
        ("--require-gpu", request.require_gpu, "give it to `cudabox resume`"),
        ("--gpus", request.flags.get("gpus") not in (None, "none"), "give it to `cudabox resume`"),
    ):
        if is_given:
            raise UsageError("it does not go with --bundle", hint=hint, where=option)
    for pattern in order.carry:
        if not pattern.startswith("/"):
            hint = "give its path in the sandbox, as in /usr/local/cuda/include"
            raise UsageError(f"`{pattern}` is not an absolute path", hint=hint, where="--carry")
    check_destination(order.file)


def run_and_pack(session: Session, work: Workload, order: Order) -> RunRecord:
    """Build, and write the bundle. The session must have no GPUs, or their steps would run."""
    work.sources.leave_out(order.file)
    return session.run(work, _PackingHooks(order, work)).record


class _PackingHooks(RunHooks):
    """Notes where each cell stops for want of a GPU, and writes the bundle when the run ends."""

    def __init__(self, order: Order, work: Workload) -> None:
        self._order = order
        self._work = work
        self._state_before: dict[Node, State] = {}
        self._waiting: list[Node] = []

    def step_finished(self, node: Node, outcome: Outcome) -> None:
        if outcome.after:
            self._state_before |= dict.fromkeys(node.children.values(), outcome.after)

    def left_without_gpu(self, node: Node, reason: str) -> str:
        self._waiting.append(node)
        return f"that is left for `{shlex.join(['cudabox', 'resume', str(self._order.file)])}`"

    def conclude(self, record: RunRecord) -> RunRecord:
        file, store = self._order.file, self._work.store
        try:
            store.context.stop.check()
            with store.context.observer.activity(f"packing {file}"):
                notes = self._pack(record)
        except Cancelled:
            if store.context.stop.interrupted:
                record = replace(record, exit_code=int(ExitCode.INTERRUPTED), error="interrupted")
            note = f"{file} was not written, since the run stopped early"
            return replace(record, notes=(*record.notes, note))
        except (CudaboxError, OSError) as error:
            note = f"{file} was not written: {describe(error)}"
            code = int(ExitCode.INCOMPLETE)
            return replace(record, notes=(*record.notes, note), exit_code=code, error=note)
        return replace(
            record,
            cells=tuple(replace(cell, bundle=store.run_id) for cell in record.cells),
            notes=(*record.notes, *notes),
            bundle=BundleRecord(str(file), file.stat().st_size),
        )

    def _pack(self, record: RunRecord) -> list[str]:
        """Write the bundle, and return notes for the user."""
        # A cell's first step has no predecessor, and starts from its root's fresh state.
        root_of = {node: root for root in self._work.plan.roots for node in root.children.values()}
        states = {
            node: self._state_before.get(node) or self._work.prepare(root_of[node])
            for node in sorted(self._waiting, key=lambda node: node.cells[0])
            if record.cells[node.cells[0]].status == "built"
        }
        packer = _Packer(self._work, self._order, states)
        packer.write(record)
        return list(dict.fromkeys(packer.notes()))


class _Packer:
    """Writes one bundle. `states` maps each step that waits for a GPU to its starting state."""

    def __init__(self, work: Workload, order: Order, states: Mapping[Node, State]) -> None:
        self._work = work
        self._store = work.store
        self._order = order
        self._states = states
        self._contents = BundleContents(work.store)
        self._sandboxes = SandboxPacker(work, self._contents, order.with_base)
        self._scan = cache(scan_file)
        remaining = (node for first in states for node in (first, *first.below()))
        self._pending_index = {node: index for index, node in enumerate(remaining)}
        roots: dict[int, Root] = {cell: root for root in work.plan.roots for cell in root.cells}
        self._specs: dict[Node, Spec] = {node: roots[node.cells[0]].toolchain for node in states}

    def write(self, record: RunRecord) -> None:
        recipe, contents = self._work.task.recipe, self._contents
        starts = tuple(map(self._starting_point, self._states))
        specs = {self._states[node].toolchain.record.id: spec for node, spec in self._specs.items()}
        folder = Path(record.path).parent
        remaining_names = {node.step.name for node in self._pending_index}
        listing = list_folder(folder)
        files = {name: listing[name] for name in listing if name.startswith(("logs", "artifacts"))}
        relative_path = partial(os.path.relpath, start=folder)
        relative = (with_paths(cell, relative_path) for cell in record.cells)
        cells = tuple(replace(cell, bundle=self._store.run_id) for cell in relative)
        manifest = Manifest(
            record=replace(record, path=RECORD_FILE, cells=cells, findings=()),
            run_folder=add_folder(contents, folder.joinpath, files),
            steps=tuple(step for step in recipe.steps if step.name in remaining_names),
            known_failures=recipe.known_failures,
            targets=recipe.targets,
            sandboxes={name: self._sandboxes.pack(spec) for name, spec in specs.items()},
            starts=starts,
            pending=tuple(map(_pending_step, self._pending_index)),
            cells=tuple(self._packed_cells()),
            host_mounts={mount.target: str(mount.source) for mount in recipe.mounts if starts},
        )
        text = json.dumps(asdict(manifest), default=sorted)  # a set becomes a list
        contents.write(contents.add_bytes(text.encode()), self._order.file)

    def _starting_point(self, node: Node) -> StartingPoint:
        """Select the files that this step and the later ones need, and pack those of /work."""
        store, state = self._store, self._states[node]
        tree = read_listing(store, state.tree)
        if tree is None or not has_files(store, state.tree, state.mend):
            message = f"the cache has lost the files that `{node.step.name}` starts from"
            raise CudaboxError(message, hint="run again with --no-cache")
        work = Folder("work", WORK, tree, lambda name: Path(blob_path(store, tree[name].content)))
        toolchain = self._sandboxes.folders(self._specs[node])
        Selection(work, toolchain, self._scan).choose([node, *node.below()], self._order.carry)
        listing = add_stored(self._contents, tree, work.chosen)
        path = self._work.plan.paths[node.cells[0]]
        filled = {each.place for earlier in path[: path.index(node)] for each in earlier.caches}
        return StartingPoint(state.toolchain.record.id, listing, tuple(sorted(filled)))

    def _packed_cells(self) -> Iterator[PackedCell]:
        plan = self._work.plan
        starts = {cell: index for index, node in enumerate(self._states) for cell in node.cells}
        for position, (cell, path) in enumerate(zip(plan.cells, plan.paths, strict=True)):
            yield PackedCell(
                {axis: value.text for axis, value in cell.axes.items()},
                {axis: (value.name, value.text) for axis, value in cell.fixed.items()},
                starts.get(position),
                tuple(self._pending_index[node] for node in path if node in self._pending_index),
            )

    def notes(self) -> Iterator[str]:
        if not self._states:
            yield "no cell has a GPU step left, so the bundle holds only the results"
            return
        folders = [each for spec in self._specs.values() for each in self._sandboxes.folders(spec)]
        for pattern in self._order.carry:
            if not any(to_carry(folder, [pattern]) for folder in folders):
                yield f"--carry {pattern} matches no file of a toolkit, a compiler or a tool"
        if not any(f"bin/{NVCC}" in folder.chosen for folder in folders):
            for node in self._pending_index:
                if NVCC in map(os.path.basename, command_words(node)):
                    yield f"`{node.step.name}` names {NVCC}, which the bundle leaves out"
        if self._order.with_base and any(s.toolchain.system.is_host for s in self._states.values()):
            yield "this machine's own system is not packed, even with --with-base"


def _pending_step(node: Node) -> PendingStep:
    caches = tuple(each.place for each in node.caches)
    return PendingStep(node.step.name, dict(node.variables), node.directory, node.gpu_need, caches)
