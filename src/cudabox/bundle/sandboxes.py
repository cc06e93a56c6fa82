"""For `run --bundle`: pack a toolchain's selected files, and describe or pack its base system."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cudabox.bundle.archive import BundleContents
from cudabox.bundle.listings import add_folder, list_folder
from cudabox.bundle.manifest import PackedBase, PackedFolder, Sandbox
from cudabox.bundle.selection import Folder, Role
from cudabox.engine.interface import Engine, System
from cudabox.engine.probe import Answer, memoised, probe
from cudabox.model.environment import CUDA_HOME, SYSTEM_PATH
from cudabox.model.errors import EngineError
from cudabox.model.images import OFFICIAL_TEMPLATE, parse_template
from cudabox.model.once import Once
from cudabox.model.supplies import TOOLS_HOME
from cudabox.runner.gpus import BUILD_PROVER, CARRIED_PROVER
from cudabox.runner.plan.workload import Workload
from cudabox.store.layers import resolve_in
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import Entry, Tree
from cudabox.toolchain.interface import Spec
from cudabox.toolchain.toolchains import Toolchain

BASE_RUNTIME_DIR = "/opt/cudabox/runtime"  # holds the base's libstdc++ and the like, for `os=host`

_COMPILER_RUNTIME_LIBRARY = re.compile(
    r"lib(stdc\+\+|gcc_s|gomp|omp|atomic|quadmath|gfortran|itm|[a-z]+san)\.so\.\d+"
)
_LIST_NAMES = f"""
ldconfig -p | sed -n 's/^\\s\\+\\(\\S*\\) .*/\\1/p'
for folder in {SYSTEM_PATH.replace(":", " ")}; do ls $folder 2>/dev/null || :; done
"""
# A file that this user cannot read is skipped, since the steps could not read it either.
_COPY_ROOT = """
cp -ax /. root 2>errors || ! grep -v -e 'Permission denied' -e 'Operation not permitted' errors
chmod -R u+rwX root
"""


@contextmanager
def _probe(store: Store, engine: Engine, system: System, script: str, aim: str) -> Iterator[Answer]:
    with probe(store, engine.run, system, script) as answer:
        if not answer.ok:
            raise EngineError(f"could not {aim}: {answer.output[-200:]}")
        yield answer


def programs_and_libraries(store: Store, engine: Engine, system: System) -> list[str]:
    """Return the names of a system's libraries and programs."""

    def ask() -> list[str]:
        with _probe(store, engine, system, _LIST_NAMES, "list the system's programs") as answer:
            return sorted(set(answer.output.split()))

    return memoised(store, system, _LIST_NAMES, ask)


class SandboxPacker:
    def __init__(self, work: Workload, contents: BundleContents, with_base: bool) -> None:
        self._work = work
        self._store = work.store
        self._contents = contents
        self._with_base = with_base
        self._once = Once()

    def folders(self, spec: Spec) -> list[Folder]:
        """Return the same objects on each call, so that their `chosen` files accumulate."""
        return self._once(spec, lambda: list(self._list_folders(spec)))

    def _list_folders(self, spec: Spec) -> Iterator[Folder]:
        toolchain = self._work.toolchains.provide(spec)
        system, compiler = toolchain.system, toolchain.parts.get("compiler")
        self._store.seals.require(mount.source for mount in system.mounts)  # raises if damaged
        recipe_mounts = {mount.target for mount in self._work.task.recipe.mounts}
        for mount in (each for each in system.mounts if each.target not in recipe_mounts):
            role: Role = "toolkit"  # or a library such as NCCL
            if compiler and mount.key == compiler.digest:
                role = "compiler"
            elif mount.target == TOOLS_HOME:
                role = "tools"
            yield Folder(role, mount.target, self._listing(mount.source), mount.source.joinpath)
        if toolchain.record.image:
            folder = self._toolkit_of_image(spec, system)
            yield Folder("toolkit", CUDA_HOME, self._listing(folder), folder.joinpath)
        if isinstance(system.root, Path):
            yield _base_runtime(system)

    def _listing(self, folder: Path) -> Tree:
        return self._once(folder, lambda: list_folder(folder))

    def _toolkit_of_image(self, spec: Spec, system: System) -> Path:
        if isinstance(system.root, Path):
            return system.root / resolve_in(system.root, f"{CUDA_HOME}/.").lstrip("/")
        toolchains = self._work.toolchains
        folder = toolchains.supplier.toolkit(spec.cuda, toolchains.with_system(spec).os).folder
        self._store.seals.require([folder])
        return folder

    def pack(self, spec: Spec) -> Sandbox:
        """Pack a toolchain with only the files that have been selected."""
        # This is the toolchain without the compiler cache, which no remaining step needs.
        toolchain = self._work.toolchains.provide(spec)
        system, contents = toolchain.system, self._contents
        mounted = {mount.target for mount in system.mounts}
        folders = [
            PackedFolder(folder.target, self._pack_folder(folder), folder.target not in mounted)
            for folder in self.folders(spec)
        ]
        folders.append(PackedFolder(CARRIED_PROVER, self._pack_gpu_test(system)))
        return Sandbox(
            self._pack_base(spec, toolchain),
            tuple(folders),
            {path: contents.add_bytes(content) for path, content in system.files.items()},
            dict(system.links),
            dict(toolchain.variables),
            toolchain.driver_requirement,
        )

    def _pack_folder(self, folder: Folder) -> str:
        tree = folder.tree
        if folder.role == "runtime":  # list only the chosen files, so none gets a placeholder
            tree = {name: tree[name] for name in folder.chosen}
        return add_folder(self._contents, folder.locate, tree, folder.chosen)

    def _pack_gpu_test(self, system: System) -> str:
        """Pack the program that tests for a GPU, since the resuming machine cannot compile it."""
        store, engine = self._store, self._work.engine()

        def build() -> str:
            with _probe(store, engine, system, BUILD_PROVER, "build the GPU's test") as answer:
                return (answer.work / "arrived").read_bytes().hex()

        program = bytes.fromhex(memoised(store, system, BUILD_PROVER, build))
        (file := store.new_path()).write_bytes(program)
        tree = {"arrived": Entry("file", 0o755, 0, "", len(program))}
        return add_folder(self._contents, lambda name: file, tree)

    def _pack_base(self, spec: Spec, toolchain: Toolchain) -> PackedBase:
        system, image = toolchain.system, toolchain.parts.get("image")
        names = "\n".join(programs_and_libraries(self._store, self._work.engine(), system))
        name = parse_template(self._work.task.needs.image or OFFICIAL_TEMPLATE).name
        is_carried = self._with_base and not system.is_host
        return PackedBase(
            key="" if system.is_host else system.key,
            libraries=system.libraries,
            names=self._contents.add_bytes(names.encode()),
            has_packages=bool(self._work.toolchains.packages(spec)),
            image=f"{name}@{image.digest}" if image else None,
            listing=self._once(system.key, lambda: self._base_listing(system, is_carried)),
            is_carried=is_carried,
        )

    def _base_listing(self, system: System, is_carried: bool) -> str | None:
        """Pack the base system if it is carried, and return the digest of its listing.

        The digest is remembered, so that a later bundle can use the copy that this one installs.
        """
        store, memo_key = self._store, digest_of("bundled base", system.key)
        if not is_carried:
            remembered: str | None = store.read_json("memos", memo_key)
            return remembered
        root = system.root if isinstance(system.root, Path) else self._copy_out(system)
        store.seals.require([root])
        listing = add_folder(self._contents, root.joinpath, list_folder(root))
        store.write_json("memos", memo_key, listing)
        return listing

    def _copy_out(self, system: System) -> Path:
        """Copy the root file system out of an image that only the Docker daemon has."""
        store, engine, plain = self._store, self._work.engine(), System(system.root, system.key)
        with _probe(store, engine, plain, _COPY_ROOT, "copy the base system") as answer:
            return (answer.work / "root").rename(store.new_path())


def _base_runtime(system: System) -> Folder:
    """Return the runtime libraries of the base's own compiler, which another system may lack."""
    root = system.folder
    folder = root / resolve_in(root, f"{system.libraries}/.").lstrip("/")
    paths = {
        name: path
        for name in filter(_COMPILER_RUNTIME_LIBRARY.fullmatch, os.listdir(folder))
        if (path := (folder / name).resolve()).is_relative_to(root) and path.is_file()
    }
    tree = {name: Entry("file", 0o755, 0, "", path.stat().st_size) for name, path in paths.items()}
    return Folder("runtime", BASE_RUNTIME_DIR, tree, paths.__getitem__)
