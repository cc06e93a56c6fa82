"""For `cudabox resume`: rebuild the sandbox of each toolchain in a bundle.

A sandbox is a base system (a root file system, such as Debian 12) with the toolkit, compiler and
tools mounted on it. A bundle lists every file of those folders, but carries only some. Each
omitted file becomes a *placeholder*, a stub that fails the step that reads it.

The base system is normally the original one, from the cache, an image or the bundle. If the run
or the resume has `os=host`, it is this machine's system, with the bundle's files linked into it.
"""

import os
import platform
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from cudabox.bundle.archive import DamageError, reporting_damage
from cudabox.bundle.listings import follow, left_out
from cudabox.bundle.manifest import Bundle, PackedBase, PackedFolder, Sandbox, content_of
from cudabox.bundle.missing_files import WITH_BASE_HINT, OtherSystem
from cudabox.bundle.placeholders import Placeholders
from cudabox.bundle.sandboxes import BASE_RUNTIME_DIR, programs_and_libraries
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

# Engines mount files and folders of their own at these paths. GPU steps get the host's nvidia-smi.
_SYSTEM_MOUNTS = ("/tmp", "/var/tmp", "/proc", "/dev", "/sys")
_ENGINE_MOUNT_FOLDERS = (WORK, HOME, PREFIX, PRIVATE, *_SYSTEM_MOUNTS, "/.cudabox")
_ENGINE_MOUNT_FILES = ("/etc/hosts", "/etc/resolv.conf", "/usr/local/sbin/nvidia-smi")
_COMMAND_DIR_ON_HOST = "/usr/local/sbin"


@dataclass(frozen=True)
class Restored:
    toolchain: Toolchain
    omitted_libraries: tuple[str, ...]  # by their paths in the sandbox
    other_system: OtherSystem | None  # None on the original base system


@dataclass
class Systems:
    """Restores each toolchain of a bundle, once."""

    store: Store
    engine: GetEngine
    placeholders: Placeholders
    bundle: Bundle
    on_host: bool  # whether `resume` was given --set os=host
    _once: Once = field(default_factory=Once)

    def restore(self, record: ToolchainRecord) -> Restored:
        return self._once(record.id, lambda: self._restore(record))

    def _restore(self, record: ToolchainRecord) -> Restored:
        manifest = self.bundle.manifest
        sandbox, parts = manifest.sandboxes[record.id], dict(manifest.record.toolchains[record.id])
        if record.machine != (here := self.store.context.machine):
            message = f"it was built for {record.machine}, and this machine is {here}"
            raise UnavailableError(message, hint="build it on a machine of this kind")
        host = None
        if self.on_host or not sandbox.base.key:  # a build under `os: host` has no base key
            system, parts["os"] = self._host_system(sandbox, record)
            host = self._compare(sandbox.base, system, record)
            record = _as_resumed_on(record, parts["os"])
        else:
            system = self._original_system(sandbox, record)
        omitted_libraries = tuple(
            f"{folder.target}/{name}"
            for folder in _folders_to_mount(sandbox, on_host=host is not None)
            for name in left_out(self.bundle.listings[folder.listing])
            if ".so" in name and "stubs" not in name
        )
        # Never cache its steps: the id names the complete toolchain, and this one lacks files.
        toolchain = Toolchain(
            system,
            sandbox.variables,
            record,
            parts,
            is_reproducible=False,
            driver_requirement=sandbox.driver_requirement,
        )
        return Restored(toolchain, omitted_libraries, host)

    def _mounts(self, sandbox: Sandbox, on_host: bool) -> tuple[Mount, ...]:
        mounts = [
            self.placeholders.mount(each.target, each.listing, self.bundle.listings[each.listing])
            for each in _folders_to_mount(sandbox, on_host)
        ]
        for target, source in self.bundle.manifest.host_mounts.items():
            if not (os.path.isabs(source) and os.path.exists(source)):
                raise UnavailableError(f"this machine has no {source}, which the recipe mounts")
            mounts.append(Mount(Path(source), target))
        return tuple(mounts)

    def _original_system(self, sandbox: Sandbox, record: ToolchainRecord) -> System:
        files = {path: content_of(self.store, each) for path, each in sandbox.files.items()}
        system = replace(
            self._find_or_install_base(sandbox.base, record),
            files=files,
            links=sandbox.links,
            mounts=self._mounts(sandbox, on_host=False),
            libraries=sandbox.base.libraries,
        )
        # Replace the `cudabox` user, who has the building machine's ids, with the current user.
        passwd, group = (
            re.sub(r"(?m)^cudabox:.*", "", files.get(path, b"").decode(errors="replace"))
            for path in ("/etc/passwd", "/etc/group")
        )
        return self._with_safe_links(with_user(system, passwd, group))

    def _find_or_install_base(self, base: PackedBase, record: ToolchainRecord) -> System:
        store = self.store
        # Cache a bundle's copy by its content, so that it cannot replace a system built here.
        bundled_key = digest_of("bundled", base.listing)
        for key in (base.key, bundled_key):
            store.seals.discard_if_damaged(folder := store.path("systems", key))
            if folder.exists():
                store.mark_used("systems", key)
                return System(folder, key)
        if system := self._local_image(base):
            return system
        if not base.is_carried:
            raise UnavailableError(
                f"neither this machine nor the bundle has the {record.image or record.os} "
                "that it was built on",
                hint=f"{WITH_BASE_HINT}, or resume it with --set os=host",
            )
        with store.context.observer.activity(f"installing the base system {record.os}"):
            tree = self.bundle.listings[base.listing or ""]
            folder = store.ensure("systems", bundled_key, lambda path: restore(store, tree, path))
        return System(folder, bundled_key)

    def _local_image(self, base: PackedBase) -> System | None:
        images = self.engine().images
        # An unmodified image has its digest as its key. With packages added, it has another key.
        if not (base.image and base.image.endswith(base.key)):
            return images.derived(base.key)
        from cudabox.fetch.registry import through_mirror

        image = through_mirror(parse_template(base.image), self.store.context.settings)
        return images.pull(image).system if images.has(image) else None

    def _host_system(self, sandbox: Sandbox, record: ToolchainRecord) -> tuple[System, Part]:
        """Return this machine's system with the bundle's folders in it, and its name and digest."""
        system, part = self._once(
            "host", lambda: host_system(installed_toolkits(self.store.context.settings))
        )
        candidates = (f"/usr/lib/{platform.machine()}-linux-gnu", "/usr/lib64")
        dirs_with_libc = (each for each in candidates if os.path.exists(f"{each}/libc.so.6"))
        library_dir = next(dirs_with_libc, "/usr/lib")
        hidden = set(map(posixpath.basename, system.hidden))  # the host's own CUDA files
        host_names = {path.name for path in host_libraries()} - hidden
        system = self._with_safe_links(
            replace(
                with_user(system),
                links=dict(self._links_on_host(sandbox, record, library_dir, host_names)),
                mounts=self._mounts(sandbox, on_host=True),
                libraries=library_dir,
            )
        )
        loader_dirs = re.findall(r"(?m)^/.*", system.files["/etc/ld.so.conf"].decode())
        if record.setup != "bare":  # `setup: bare` does not tell the loader about the toolkit
            loader_dirs.append(f"{CUDA_HOME}/lib64")
        return with_loader_cache(self.store, self.engine(), system, loader_dirs), part

    def _links_on_host(
        self, sandbox: Sandbox, record: ToolchainRecord, library_dir: str, host_names: set[str]
    ) -> Iterator[tuple[str, str]]:
        """Yield the path and target of each link that puts a bundled file into the host system.

        A bundled library is linked if the host has none of that name. It replaces the host's only
        if it is the cell's own driver, or part of a compiler's runtime that is newer.
        """
        trees = {each.target: self.bundle.listings[each.listing] for each in sandbox.folders}
        for name in trees.get(BASE_RUNTIME_DIR, {}).keys() - host_names:
            yield f"{library_dir}/{name}", f"{BASE_RUNTIME_DIR}/{name}"
        has_newer_runtime = _has_newer_runtime(trees, library_dir)
        for path, target in sandbox.links.items():
            folder, name = posixpath.split(path)
            if target.startswith(f"{DRIVER_HOME}/"):
                use_bundled = True
            elif posixpath.dirname(target).endswith(f"/{RUNTIME}"):
                host_has_it = name in host_names or Path(library_dir, name).exists()
                use_bundled = has_newer_runtime or not host_has_it
            else:
                use_bundled = name not in host_names
            if folder == sandbox.base.libraries and use_bundled:
                yield f"{library_dir}/{name}", target
            elif folder.endswith("bin"):
                yield f"{_COMMAND_DIR_ON_HOST}/{name}", target
        if record.setup == "bare":
            return
        # A step that loads an omitted toolkit library must hit its placeholder, to be noticed.
        # ldconfig skips placeholders, so link them into a folder that the loader always searches.
        toolkit = trees.get(CUDA_HOME, {})
        lib64, omitted = follow(toolkit, "lib64", CUDA_HOME), set(left_out(toolkit))
        for path in toolkit:
            folder, name = posixpath.split(path)
            if folder == lib64 and ".so" in name and follow(toolkit, path, CUDA_HOME) in omitted:
                yield f"{library_dir}/{name}", f"{CUDA_HOME}/{path}"

    def _compare(self, base: PackedBase, system: System, record: ToolchainRecord) -> OtherSystem:
        """Return what this machine lacks of the base system. Raise if its C library is too old."""

        def run_checks() -> OtherSystem:
            # The bundle's GPU test was built on the base system, so it shows if glibc is too old.
            program = f"{CARRIED_PROVER}/arrived"
            with probe(self.store, self.engine().run, system, program) as answer:
                if too_old := re.search(r"GLIBC_[\d.]+", answer.output):
                    message = f"this machine's C library lacks {too_old[0]}, unlike {record.os}'s"
                    raise UnavailableError(message, hint=WITH_BASE_HINT)
            base_files = content_of(self.store, base.names).decode(errors="replace").split()
            host_files = programs_and_libraries(self.store, self.engine(), system)
            return OtherSystem(record.os, set(base_files) - set(host_files), base.has_packages)

        return self._once((base, record.setup), run_checks)  # the setup changes the loader's cache

    def _with_safe_links(self, system: System) -> System:
        with reporting_damage(self.bundle.file):
            cache_dirs = {path for step in self.bundle.manifest.pending for path in step.caches}
            refuse_misleading_links(system, cache_dirs)
        return system


def _folders_to_mount(sandbox: Sandbox, on_host: bool) -> list[PackedFolder]:
    """Folders copied out of the base system are needed only where the host replaces that system."""
    return [folder for folder in sandbox.folders if on_host or not folder.is_of_base]


def _has_newer_runtime(trees: Mapping[str, Tree], library_dir: str) -> bool:
    """Whether a carried compiler has a newer libstdc++ than this machine's."""
    host_version = libstdcxx_version(os.path.realpath(f"{library_dir}/{LIBSTDCXX}"))
    name = f"{RUNTIME}/{LIBSTDCXX}"
    carried = (follow(tree, name, place) for place, tree in trees.items() if name in tree)
    return any(libstdcxx_version(each) > host_version for each in carried)


def refuse_misleading_links(system: System, caches: Collection[str] = ()) -> None:
    """Raise if anything would be created at or below one of the sandbox's links or mounts.

    A bundle is untrusted. With a link /usr/a -> /home/me and a file /usr/a/b, an engine that sets
    up the sandbox could follow the link, and create /home/me/b on this machine.
    """

    def resolved(path: str) -> str:
        root = system.root
        return resolve_in(root, path) if isinstance(root, Path) else posixpath.normpath(path)

    redirects = [resolved(each) for each in (*system.links, *(m.target for m in system.mounts))]
    # Engines mount the host's driver here, unless the toolchain links in a driver of its own.
    driver = {f"{system.libraries}/libcuda.so.1"} - set(system.links)
    files = (*system.files, *caches, *_ENGINE_MOUNT_FILES, *driver)
    created = [*redirects, *map(resolved, files), *_ENGINE_MOUNT_FOLDERS]
    for path in redirects:
        below = [each for each in created if f"{each}/".startswith(f"{path.rstrip('/')}/")]
        if len(below) > 1:  # `below` always has the link or mount itself
            raise DamageError(f"its link or folder {path[:100]} is in the way")
    for folder in _ENGINE_MOUNT_FOLDERS:
        if not system.is_host and resolved(folder) != folder:
            raise DamageError(f"its system has a link on the way to {folder}")


def _as_resumed_on(record: ToolchainRecord, host: Part) -> ToolchainRecord:
    note = f"built on {record.os}, but resumed on {host.name}"
    return replace(
        record, id=digest_of(record.id, host.digest)[:32], os=host.name, notes=(*record.notes, note)
    )
