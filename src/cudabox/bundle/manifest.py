"""A bundle's manifest, and its checks. The fields are a stored format: add, never change one."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from cudabox.bundle.archive import DIGEST, DamageError, reporting_damage, unpack
from cudabox.bundle.listings import left_out, parse_listing
from cudabox.model.gpu_need import GpuNeed
from cudabox.model.images import parse_template
from cudabox.model.recipe import KnownFailure, Step, Target
from cudabox.model.record import RunRecord
from cudabox.runner.results.stored_runs import damage_in
from cudabox.store.blobs import DamagedError, read_blob
from cudabox.store.store import Store
from cudabox.store.trees import Tree

_MOUNT_POINT = re.compile(r"/usr/local/cuda|/opt(/\w[\w.+-]*)+")


@dataclass(frozen=True)
class PackedBase:
    """The system that the cells were built on."""

    key: str  # its key in a cache; empty if it was the building machine's own system
    libraries: str
    names: str  # the digest of a file with the names of its programs and libraries, one a line
    has_packages: bool = False
    image: str | None = None  # with its digest
    listing: str | None = None  # of the copy that this bundle or an earlier one has
    is_carried: bool = False


@dataclass(frozen=True)
class PackedFolder:
    target: str
    listing: str
    is_of_base: bool = False  # it is part of the base system, so only another system mounts it


@dataclass(frozen=True)
class Sandbox:
    base: PackedBase
    folders: tuple[PackedFolder, ...]
    files: dict[str, str]  # by path, the digests of files that are laid over the base
    links: dict[str, str]
    variables: dict[str, str]
    driver_requirement: str = ""


@dataclass(frozen=True)
class StartingPoint:
    """What some cells' remaining steps start from."""

    toolchain: str  # its id
    work: str  # the digest of the listing of /work
    caches: tuple[str, ...] = ()  # those that earlier steps filled; the bundle does not carry them


@dataclass(frozen=True)
class Pending:
    """One run of a step that is still to be done. Several cells may share it."""

    step: str
    variables: dict[str, str]
    directory: str
    gpu_need: GpuNeed
    caches: tuple[str, ...] = ()  # their places


@dataclass(frozen=True)
class Rest:
    """What is left to do for one cell. These are in the order of the record's cells."""

    texts: dict[str, str | None]  # of its axes' values
    fixed: dict[str, tuple[str, str | None]]  # names and texts of the values outside the matrix
    start: int | None = None  # an index into the manifest's `starts`
    path: tuple[int, ...] = ()  # indexes into the manifest's `pending`


@dataclass(frozen=True)
class Manifest:
    record: RunRecord  # with paths from the run's folder
    run_folder: str  # the digest of its listing
    steps: tuple[Step, ...]  # those that remain for any cell
    known_failures: tuple[KnownFailure, ...]
    targets: tuple[Target, ...]
    sandboxes: dict[str, Sandbox]  # by toolchain
    starts: tuple[StartingPoint, ...]
    pending: tuple[Pending, ...]
    cells: tuple[Rest, ...]
    host_mounts: dict[str, str] = field(default_factory=dict)  # the recipe's, by their targets


@dataclass(frozen=True)
class Bundle:
    """A bundle that has been opened, so that its contents are in the store."""

    file: Path
    size: int
    manifest: Manifest
    listings: dict[str, Tree]


def open_bundle(store: Store, file: Path) -> Bundle:
    with store.context.observer.activity(f"unpacking {file}"):
        digest, digests = unpack(store, file)

    def read(wanted: str) -> bytes:
        if wanted not in digests:
            raise DamageError(f"the content {wanted[:12]} is missing")
        return content_of(store, wanted)

    with reporting_damage(file):
        try:
            manifest = TypeAdapter(Manifest).validate_python(json.loads(read(digest)))
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise DamageError(f"its manifest's `{place}` cannot be read") from None
        except (ValueError, RecursionError):
            raise DamageError("its manifest cannot be read") from None
        listings = {each: parse_listing(read(each), digests) for each in set(_listings(manifest))}
        for sandbox in manifest.sandboxes.values():
            for each in (sandbox.base.names, *sandbox.files.values()):
                read(each)
        bundle = Bundle(file, file.stat().st_size, manifest, listings)
        if faults := [*_faults_of_plan(manifest), *_faults_of_paths(bundle)]:
            raise DamageError(faults[0])
    return bundle


def content_of(store: Store, digest: str) -> bytes:
    if (content := read_blob(store, digest)) is None:
        raise DamagedError(store, digest)
    return content


def _listings(manifest: Manifest) -> Iterator[str]:
    yield manifest.run_folder
    yield from (start.work for start in manifest.starts)
    for sandbox in manifest.sandboxes.values():
        yield from (folder.listing for folder in sandbox.folders)
        if sandbox.base.is_carried:
            yield sandbox.base.listing or ""


def _faults_of_plan(manifest: Manifest) -> Iterator[str]:
    record, names = manifest.record, {step.name for step in manifest.steps}
    if damage := damage_in(record):
        yield f"of its record, {damage}"
    if len(manifest.cells) != len(record.cells):
        yield "its cells are not those of its record"
    if any(each.step not in names for each in manifest.pending):
        yield "it lacks a step"
    starts = dict(enumerate(manifest.starts))
    step_of = {number: each.step for number, each in enumerate(manifest.pending)}
    for rest, cell in zip(manifest.cells, record.cells, strict=False):
        if rest.start is None:
            continue
        undone = [step.name for step in cell.steps if step.status == "not-run"]
        if not undone or [step_of.get(number) for number in rest.path] != undone:
            yield f"it lacks steps of `{cell.id}`"
        wanted = starts[rest.start].toolchain if rest.start in starts else None
        is_known = wanted in manifest.sandboxes and wanted in record.toolchains
        if not (is_known and cell.toolchain and cell.toolchain.id == wanted):
            yield f"it lacks the toolchain of `{cell.id}`"


def _faults_of_paths(bundle: Bundle) -> Iterator[str]:
    manifest = bundle.manifest
    kept = bundle.listings[manifest.run_folder]
    for name, entry in kept.items():
        is_plain = entry.kind in ("file", "folder")
        if not is_plain or name.partition("/")[0] not in ("logs", "artifacts"):
            yield f"`{name[:100]}` does not belong to a run"
    present = {None, *(name for name, entry in kept.items() if entry.kind == "file")}
    steps = [step for cell in manifest.record.cells for step in cell.steps]
    if left_out(kept) or any(cell.attempts for cell in manifest.record.cells):
        yield "its run is not whole"
    if any({step.log, *(each.path for each in step.artifacts)} - present for step in steps):
        yield "its record names a file that it lacks"
    for sandbox in manifest.sandboxes.values():
        base, targets = sandbox.base, [folder.target for folder in sandbox.folders]
        if base.key and not DIGEST.fullmatch(base.key.removeprefix("sha256:")):
            yield "its base system has no key"
        try:
            parse_template(base.image or "none")
        except ValueError:
            yield "its image has no name"
        if base.is_carried and left_out(bundle.listings[base.listing or ""]):
            yield "its base system is not whole"
        if not re.fullmatch(r"/usr/lib\w*(/[\w-]+)?", base.libraries):
            yield f"`{base.libraries[:100]}` is no folder of libraries"
        for target in targets:
            around = [other for other in targets if f"{target}/".startswith(f"{other}/")]
            if len(around) > 1 or not _MOUNT_POINT.fullmatch(target):
                yield f"`{target[:100]}` is no place for a toolchain"
