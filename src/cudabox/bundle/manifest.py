"""Open and validate a bundle's manifest. Its fields are a stored format: add, but never change."""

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
    """The base system (root file system) that the cells were built on."""

    key: str  # its key in a cache; empty if it was the building machine's own system
    libraries: str  # its library folder, such as /usr/lib/x86_64-linux-gnu
    names: str  # the digest of a file with the names of its programs and libraries, one a line
    has_packages: bool = False  # whether the recipe's `packages` were installed into it
    image: str | None = None  # as NAME@DIGEST
    listing: str | None = None  # of the copy in this bundle, or in an earlier one
    is_carried: bool = False  # whether this bundle contains its files (--with-base)


@dataclass(frozen=True)
class PackedFolder:
    target: str  # where the sandbox mounts it
    listing: str  # the digest of its listing, the JSON that describes its files
    is_of_base: bool = False  # the base system has it, so it is mounted only under `os=host`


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
    caches: tuple[str, ...] = ()  # the cache folders that earlier steps filled; none is carried


@dataclass(frozen=True)
class PendingStep:
    """One run of a step that is still to be done. Several cells may share it."""

    step: str
    variables: dict[str, str]
    directory: str
    gpu_need: GpuNeed
    caches: tuple[str, ...] = ()  # the paths of its cache folders in the sandbox


@dataclass(frozen=True)
class PackedCell:
    """One cell's values and remaining steps. The order is that of the record's cells."""

    texts: dict[str, str | None]  # for each axis, the text that its value's name stands for
    fixed: dict[str, tuple[str, str | None]]  # names and texts of the values outside the matrix
    start: int | None = None  # an index into the manifest's `starts`; None if no step remains
    path: tuple[int, ...] = ()  # indexes into the manifest's `pending`


@dataclass(frozen=True)
class Manifest:
    record: RunRecord  # of the build, with paths relative to the run's folder
    run_folder: str  # the digest of its listing
    steps: tuple[Step, ...]  # those that remain for any cell
    known_failures: tuple[KnownFailure, ...]
    targets: tuple[Target, ...]
    sandboxes: dict[str, Sandbox]  # by toolchain id
    starts: tuple[StartingPoint, ...]
    pending: tuple[PendingStep, ...]
    cells: tuple[PackedCell, ...]
    host_mounts: dict[str, str] = field(default_factory=dict)  # the recipe's, target to source


@dataclass(frozen=True)
class Bundle:
    """A bundle that has been opened, so that its contents are in the store."""

    file: Path
    size: int
    manifest: Manifest
    listings: dict[str, Tree]  # by digest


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
                read(each)  # raises if it is missing
        bundle = Bundle(file, file.stat().st_size, manifest, listings)
        if faults := [*_plan_problems(manifest), *_path_problems(bundle)]:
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


def _plan_problems(manifest: Manifest) -> Iterator[str]:
    record, step_names = manifest.record, {step.name for step in manifest.steps}
    if damage := damage_in(record):
        yield f"of its record, {damage}"
    if len(manifest.cells) != len(record.cells):
        yield "its cells are not those of its record"
    if any(each.step not in step_names for each in manifest.pending):
        yield "it lacks a step"
    starts = dict(enumerate(manifest.starts))
    step_of = {number: each.step for number, each in enumerate(manifest.pending)}
    for packed, cell in zip(manifest.cells, record.cells, strict=False):
        if packed.start is None:
            continue
        not_run = [step.name for step in cell.steps if step.status == "not-run"]
        if not not_run or [step_of.get(number) for number in packed.path] != not_run:
            yield f"it lacks steps of `{cell.id}`"
        toolchain_id = starts[packed.start].toolchain if packed.start in starts else None
        is_known = toolchain_id in manifest.sandboxes and toolchain_id in record.toolchains
        if not (is_known and cell.toolchain and cell.toolchain.id == toolchain_id):
            yield f"it lacks the toolchain of `{cell.id}`"


def _path_problems(bundle: Bundle) -> Iterator[str]:
    manifest = bundle.manifest
    run_files = bundle.listings[manifest.run_folder]
    for name, entry in run_files.items():
        is_plain = entry.kind in ("file", "folder")
        if not is_plain or name.partition("/")[0] not in ("logs", "artifacts"):
            yield f"`{name[:100]}` does not belong to a run"
    valid_paths = {None, *(name for name, entry in run_files.items() if entry.kind == "file")}
    steps = [step for cell in manifest.record.cells for step in cell.steps]
    if left_out(run_files) or any(cell.attempts for cell in manifest.record.cells):
        yield "its run is not whole"
    if any({step.log, *(each.path for each in step.artifacts)} - valid_paths for step in steps):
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
            enclosing = [other for other in targets if f"{target}/".startswith(f"{other}/")]
            if len(enclosing) > 1 or not _MOUNT_POINT.fullmatch(target):  # each encloses itself
                yield f"`{target[:100]}` is no place for a toolchain"
