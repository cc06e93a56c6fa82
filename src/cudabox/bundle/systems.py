"""A bundle's sandboxes, put together again on the machine that resumes it."""

import os
import platform
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from cudabox.bundle.archive import DamageError, reporting_damage
from cudabox.bundle.listings import follow, left_out
from cudabox.bundle.manifest import Bundle, PackedBase, Sandbox, content_of
from cudabox.bundle.missing_files import WITH_BASE, OtherSystem
from cudabox.bundle.placeholders import Placeholders
from cudabox.bundle.sandboxes import SYSTEM_RUNTIME, names_in
from cudabox.engine.interface import Mount, System
from cudabox.engine.nvidia import host_libraries
from cudabox.engine.probe import probe
from cudabox.model.environment import CUDA_HOME, HOME, PREFIX, PRIVATE, WORK
from cudabox.model.errors import UnavailableError
from cudabox.model.images import parse_template
from cudabox.model.once import Once
from cudabox.model.record import Part, ToolchainRecord
from cudabox.model.supplies import DRIVER_HOME
from cudabox.runner.gpus import CARRIED_PROVER
from cudabox.store.layers import resolve_in
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import Tree, restore
from cudabox.toolchain.compilers.layout import LIBSTDCXX, RUNTIME, libstdcxx_version
from cudabox.toolchain.interface import GetEngine
from cudabox.toolchain.systems.host import host_system
from cudabox.toolchain.systems.system_files import with_loader_cache, with_user
from cudabox.toolchain.toolchains import Toolchain
from cudabox.toolchain.toolkits.host import installed_toolkits

_SYSTEM_MOUNTS = ("/tmp", "/var/tmp", "/proc", "/dev", "/sys")
_ENGINE_FOLDERS = (WORK, HOME, PREFIX, PRIVATE, *_SYSTEM_MOUNTS, "/.cudabox")
_ENGINE_FILES = ("/etc/hosts", "/etc/resolv.conf", "/usr/local/sbin/nvidia-smi")
_COMMANDS_ON_HOST = "/usr/local/sbin"


@dataclass(frozen=True)
class Restored:
    toolchain: Toolchain
    libraries_left_out: tuple[str, ...]
    other_system: OtherSystem | None


@dataclass
class Systems:
    """Restores each toolchain of a bundle, on the system that it was built on or on this one."""

    store: Store
    engine: GetEngine
    placeholders: Placeholders
    bundle: Bundle
    on_host: bool  # whether this machine's system takes the place of the base system
    _once: Once = field(default_factory=Once)

    def restore(self, record: ToolchainRecord) -> Restored:
        return self._once(record.id, lambda: self._restore(record))

    def _restore(self, record: ToolchainRecord) -> Restored:
        manifest, listings = self.bundle.manifest, self.bundle.listings
        sandbox, parts = manifest.sandboxes[record.id], dict(manifest.record.toolchains[record.id])
        if record.machine != (here := self.store.context.machine):
            message = f"it was built for {record.machine}, and this machine is {here}"
            raise UnavailableError(message, hint="build it on a machine of this kind")
        other = None
        if self.on_host or not sandbox.base.key:
            system, parts["os"] = self._host(sandbox, record)
            other = self._compare(sandbox.base, system, record)
            record = _as_resumed_on(record, parts["os"])
        else:
            system = self._as_built(sandbox, record)
        libraries = tuple(
            f"{folder.target}/{name}"
            for folder in sandbox.folders
            for name in left_out(listings[folder.listing])
            if ".so" in name and "stubs" not in name and (other or not folder.is_of_base)
        )
        # Its steps are not cached: its id stands for the whole toolchain, and this is only a part.
        toolchain = Toolchain(
            system,
            sandbox.variables,
            record,
            parts,
            is_reproducible=False,
            driver_requirement=sandbox.driver_requirement,
        )
        return Restored(toolchain, libraries, other)

    def _mounts(self, sandbox: Sandbox, on_host: bool) -> tuple[Mount, ...]:
        mounts = [
            self.placeholders.mount(each.target, each.listing, self.bundle.listings[each.listing])
            for each in sandbox.folders
            if on_host or not each.is_of_base
        ]
        for target, source in self.bundle.manifest.host_mounts.items():
            if not (os.path.isabs(source) and os.path.exists(source)):
                raise UnavailableError(f"this machine has no {source}, which the recipe mounts")
            mounts.append(Mount(Path(source), target))
        return tuple(mounts)

    def _as_built(self, sandbox: Sandbox, record: ToolchainRecord) -> System:
        files = {path: content_of(self.store, each) for path, each in sandbox.files.items()}
        system = replace(
            self._base(sandbox.base, record),
            files=files,
            links=sandbox.links,
            mounts=self._mounts(sandbox, on_host=False),
            libraries=sandbox.base.libraries,
        )
        # The steps' user is this machine's, and no longer the building machine's.
        passwd, group = (
            re.sub(r"(?m)^cudabox:.*", "", files.get(path, b"").decode(errors="replace"))
            for path in ("/etc/passwd", "/etc/group")
        )
        return self._checked(with_user(system, passwd, group))

    def _base(self, base: PackedBase, record: ToolchainRecord) -> System:
        store = self.store
        # A bundle's copy gets a key of its content, so that it never passes for one built here.
        copied = digest_of("bundled", base.listing)
        for key in (base.key, copied):
            store.seals.discard_if_damaged(folder := store.path("systems", key))
            if folder.exists():
                store.mark_used("systems", key)
                return System(folder, key)
        if system := self._image(base):
            return system
        if not base.is_carried:
            raise UnavailableError(
                f"neither this machine nor the bundle has the {record.image or record.os} "
                "that it was built on",
                hint=f"{WITH_BASE}, or resume it with --set os=host",
            )
        with store.context.observer.activity(f"installing the base system {record.os}"):
            tree = self.bundle.listings[base.listing or ""]
            folder = store.ensure("systems", copied, lambda path: restore(store, tree, path))
        return System(folder, copied)

    def _image(self, base: PackedBase) -> System | None:
        images = self.engine().images
        if not (base.image and base.image.endswith(base.key)):  # packages were added to it
            return images.derived(base.key)
        from cudabox.fetch.registry import through_mirror

        image = through_mirror(parse_template(base.image), self.store.context.settings)
        return images.pull(image).system if images.has(image) else None

    def _host(self, sandbox: Sandbox, record: ToolchainRecord) -> tuple[System, Part]:
        system, part = self._once(
            "host", lambda: host_system(installed_toolkits(self.store.context.settings))
        )
        candidates = (f"/usr/lib/{platform.machine()}-linux-gnu", "/usr/lib64")
        with_libc = (each for each in candidates if os.path.exists(f"{each}/libc.so.6"))
        libraries = next(with_libc, "/usr/lib")
        hidden = set(map(posixpath.basename, system.hidden))
        present = {path.name for path in host_libraries()} - hidden
        system = self._checked(
            replace(
                with_user(system),
                links=dict(self._links_on_host(sandbox, record, libraries, present)),
                mounts=self._mounts(sandbox, on_host=True),
                libraries=libraries,
            )
        )
        folders = re.findall(r"(?m)^/.*", system.files["/etc/ld.so.conf"].decode())
        folders += [f"{CUDA_HOME}/lib64"] if record.setup != "bare" else []
        return with_loader_cache(self.store, self.engine(), system, folders), part

    def _links_on_host(
        self, sandbox: Sandbox, record: ToolchainRecord, libraries: str, present: set[str]
    ) -> Iterator[tuple[str, str]]:
        """Yield the links that put the bundle's programs and libraries into this system.

        The libraries that are `present` stay, unless the bundle's compiler has newer ones.
        """
        trees = {each.target: self.bundle.listings[each.listing] for each in sandbox.folders}
        for name in trees.get(SYSTEM_RUNTIME, {}).keys() - present:
            yield f"{libraries}/{name}", f"{SYSTEM_RUNTIME}/{name}"
        is_newer = _has_newer_runtime(trees, libraries)
        for path, target in sandbox.links.items():
            folder, name = posixpath.split(path)
            is_driver = target.startswith(f"{DRIVER_HOME}/")  # which replaces this machine's driver
            is_runtime = posixpath.dirname(target).endswith(f"/{RUNTIME}")
            is_lacking = name not in present and not (is_runtime and Path(libraries, name).exists())
            is_taken = is_lacking or is_driver or (is_runtime and is_newer)
            if folder == sandbox.base.libraries and is_taken:
                yield f"{libraries}/{name}", target
            elif folder.endswith("bin"):
                yield f"{_COMMANDS_ON_HOST}/{name}", target
        # ldconfig skips placeholders, so link them in, or the loader would never read one.
        toolkit = trees.get(CUDA_HOME, {}) if record.setup != "bare" else {}
        registered, absent = follow(toolkit, "lib64", CUDA_HOME), set(left_out(toolkit))
        for path in toolkit:
            folder, name = posixpath.split(path)
            is_library = folder == registered and ".so" in name
            if is_library and follow(toolkit, path, CUDA_HOME) in absent:
                yield f"{libraries}/{name}", f"{CUDA_HOME}/{path}"

    def _compare(self, base: PackedBase, system: System, record: ToolchainRecord) -> OtherSystem:
        """Return what this machine lacks of the base system. Raise if its C library is too old."""

        def ask() -> OtherSystem:
            program = f"{CARRIED_PROVER}/arrived"
            with probe(self.store, self.engine().run, system, program) as answer:
                if too_old := re.search(r"GLIBC_[\d.]+", answer.output):
                    message = f"this machine's C library lacks {too_old[0]}, unlike {record.os}'s"
                    raise UnavailableError(message, hint=WITH_BASE)
            had = content_of(self.store, base.names).decode(errors="replace").split()
            has = names_in(self.store, self.engine(), system)
            return OtherSystem(record.os, set(had) - set(has), base.has_packages)

        return self._once((base, record.setup), ask)

    def _checked(self, system: System) -> System:
        with reporting_damage(self.bundle.file):
            pending = self.bundle.manifest.pending
            refuse_misleading_links(system, {place for each in pending for place in each.caches})
        return system


def _has_newer_runtime(trees: Mapping[str, Tree], libraries: str) -> bool:
    """Whether a carried compiler has a newer libstdc++ than this machine's."""
    here = libstdcxx_version(os.path.realpath(f"{libraries}/{LIBSTDCXX}"))
    name = f"{RUNTIME}/{LIBSTDCXX}"
    carried = (follow(tree, name, place) for place, tree in trees.items() if name in tree)
    return any(libstdcxx_version(each) > here for each in carried)


def refuse_misleading_links(system: System, caches: Collection[str] = ()) -> None:
    """Raise if a link could lead an engine to make a mount point outside the sandbox."""

    def real(path: str) -> str:
        root = system.root
        return resolve_in(root, path) if isinstance(root, Path) else posixpath.normpath(path)

    detours = [real(each) for each in (*system.links, *(m.target for m in system.mounts))]
    driver = {f"{system.libraries}/libcuda.so.1"} - set(system.links)
    files = (*system.files, *caches, *_ENGINE_FILES, *driver)
    places = [*detours, *map(real, files), *_ENGINE_FOLDERS]
    for path in detours:
        below = [each for each in places if f"{each}/".startswith(f"{path.rstrip('/')}/")]
        if len(below) > 1:  # the path itself is always one of them
            raise DamageError(f"its link or folder {path[:100]} is in the way")
    for folder in _ENGINE_FOLDERS:
        if not system.is_host and real(folder) != folder:
            raise DamageError(f"its system has a link on the way to {folder}")


def _as_resumed_on(record: ToolchainRecord, host: Part) -> ToolchainRecord:
    note = f"built on {record.os}, but resumed on {host.name}"
    return replace(
        record, id=digest_of(record.id, host.digest)[:32], os=host.name, notes=(*record.notes, note)
    )
