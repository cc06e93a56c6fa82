"""Slim base systems, built from Debian's packages with no root, registry or host tool.

cudabox downloads the packages itself, and dpkg and apt install them in a sandbox with no network.
"""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cudabox.context.progress import Missing
from cudabox.context.settings import cores
from cudabox.engine.interface import Engine, System
from cudabox.fetch.download import Download, absent, fetch_all
from cudabox.model.errors import NetworkError, UnavailableError
from cudabox.model.lock import PackageFile, SystemPackages, packages_from_json, packages_to_json
from cudabox.model.once import Once
from cudabox.model.processors import X86_64
from cudabox.model.record import Part
from cudabox.model.systems import images_folder, system_definition
from cudabox.store.archives import decompress_deb, unpack_deb
from cudabox.store.sharing import copy_system, share_files
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.packages import as_missing, part_of
from cudabox.toolchain.systems.debian_additions import DebFiles, plan_additions
from cudabox.toolchain.systems.debian_archive import Archive, deb_of

# What cudabox must unpack itself, beside the essential packages, before dpkg and apt can run.
_BOOTSTRAP = ("apt", "mawk", "usr-is-merged")
# Files that dpkg does not need in order to start. It unpacks every package again.
_SKIPPED = re.compile(r"\./usr/(share/(doc/.|info/.|man/.|locale/[^/]+/.)|lib/[^/]+/gconv/.)")


@dataclass(frozen=True)
class Layer:
    """Packages to install: the base system, or on top of it a recipe's `packages`."""

    label: str
    key: str
    script: str
    unpacked: tuple[PackageFile, ...]  # extracted by cudabox itself so that dpkg can start
    added: tuple[PackageFile, ...]

    @property
    def debs(self) -> tuple[PackageFile, ...]:
        return self.unpacked + self.added


class DebianBase:
    def __init__(self, store: Store, name: str, packages: Sequence[str]) -> None:
        self._store = store
        self._name = name
        self._packages = list(packages)
        self._definition = system_definition(name)
        self._archive = Archive(store, self._definition["suite"], self._definition["keys"])
        self._layers = self._plan_layers()
        self._fetched = Once()

    def missing(self) -> list[Missing]:
        missing = []
        for layer in self._absent_layers():
            missing += as_missing(layer.label, absent(self._store, self._downloads(layer)))
        return missing

    def download(self) -> None:
        if layers := self._absent_layers():
            self._fetch(layers[0])

    def _absent_layers(self) -> list[Layer]:
        layers: list[Layer] = []
        for layer in self._layers:
            # An installed layer holds those before it.
            layers = [] if self._store.path("systems", layer.key).exists() else [*layers, layer]
        return layers

    @property
    def gcc(self) -> str | None:
        names = (re.fullmatch(r"g\+\+-(\d+)", deb.name) for deb in self._layers[0].debs)
        return next((match[1] for match in names if match), None)

    def provide(self, engine: Engine) -> tuple[System, Part]:
        key = self._layers[-1].key
        debs = sorted((deb for layer in self._layers for deb in layer.debs), key=lambda d: d.name)
        return System(self._ensure(engine, self._layers), key), part_of(self._name, key, debs)

    def _plan_layers(self) -> list[Layer]:
        added = ", ".join(self._packages)
        question = f"{self._name} with {added}" if added else self._name
        chosen = self._store.context.pins.answer("systems", question, self._current_packages)
        script = (images_folder() / "install-debian.sh").read_text()
        key = digest_of(script, [deb.sha256 for deb in chosen.unpacked + chosen.base])
        layers = [Layer(f"the base system {self._name}", key, script, chosen.unpacked, chosen.base)]
        if chosen.added:
            script = (images_folder() / "add-debian.sh").read_text()
            key = digest_of(key, script, [deb.sha256 for deb in chosen.added])
            layers.append(Layer(f"{added} for {self._name}", key, script, (), chosen.added))
        return layers

    def _current_packages(self) -> SystemPackages:
        # Sorted, since their order could settle a choice among dependencies.
        packages = sorted(self._packages)
        question = digest_of("packages", self._archive.current, self._definition, packages)
        groups = self._store.read_json("memos", question)
        if groups is None:
            groups = [packages_to_json(group) for group in self._choose(packages)]
            self._store.write_json("memos", question, groups)
        return SystemPackages(*map(packages_from_json, groups))

    def _choose(self, packages: Sequence[str]) -> list[list[PackageFile]]:
        """Return the packages to bootstrap with, the rest of the base, and the recipe's."""
        index = self._archive.index(*self._archive.current)
        wanted = self._definition["packages"]
        first = index.closure([*index.essential(), *(n for n in wanted if n in _BOOTSTRAP)])
        rest = index.closure(wanted, first)
        extra = index.closure(packages, [*first, *rest])
        return [[deb_of(index, name) for name in group] for group in (first, rest, extra)]

    def _ensure(self, engine: Engine, layers: Sequence[Layer]) -> Path:
        layer = layers[-1]

        def build(root: Path) -> None:
            base = self._ensure(engine, layers[:-1]) if len(layers) > 1 else None
            files = self._fetch(layer)
            with self._store.context.observer.activity(f"installing {layer.label}"):
                if base:
                    self._build_added_layer(base, engine, root, layer, files)
                else:
                    self._build_first_layer(engine, root, layer, files)

        return self._store.ensure("systems", layer.key, build, check=False)

    def _build_first_layer(self, engine: Engine, root: Path, layer: Layer, files: DebFiles) -> None:
        started = self._store.clock()
        with self._store.temporary_folder() as folder, ThreadPoolExecutor(cores()) as pool:

            def decompress(deb: PackageFile) -> Path:
                self._store.context.stop.check()
                return decompress_deb(files[deb], folder / deb.sha256)

            # Decompress once, on all cores. dpkg would use one core, and repeat the bootstrap's.
            first, rest = pool.map(decompress, layer.unpacked), pool.map(decompress, layer.added)
            plain = dict(zip(layer.unpacked, first, strict=True))
            self._unpack(root, list(plain.values()))
            plain.update(zip(layer.added, rest, strict=True))
            self._install(engine, root, layer, plain, first=layer.unpacked, rest=layer.added)
        share_files(self._store, root, started)

    def _build_added_layer(
        self, base: Path, engine: Engine, root: Path, layer: Layer, files: DebFiles
    ) -> None:
        store = self._store
        store.seals.require([base])
        started = store.clock()
        store.seals.confirm([base])  # `require` checks only once in a run
        plan = plan_additions(store, base, layer.script, layer.key, files)
        copy_system(store, plan.start, root, plan.may_link)
        self._install(engine, root, layer, files, scripted=plan.scripted, plain=plan.plain)
        share_files(store, root, started)
        store.seals.lend([plan.start], checked_since=started)

    def _downloads(self, layer: Layer) -> list[Download]:
        return [self._archive.download(deb) for deb in layer.debs]

    def _fetch(self, layer: Layer) -> DebFiles:
        def fetch() -> DebFiles:
            try:
                files = fetch_all(self._store, layer.label, self._downloads(layer))
            except UnavailableError as error:
                if not isinstance(error, NetworkError):
                    self._archive.forget()
                    error.hint = "the mirror may have changed since its index was read; run again"
                raise
            return dict(zip(layer.debs, files, strict=True))

        return self._fetched(layer.key, fetch)

    def _unpack(self, root: Path, debs: Sequence[Path]) -> None:
        lib64 = ["lib64"] if self._store.context.processor == X86_64 else []
        for name in ("bin", "sbin", "lib", *lib64):
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        for deb in debs:
            self._store.context.stop.check()
            unpack_deb(deb, root, lambda member: not _SKIPPED.match(member))

    def _install(
        self,
        engine: Engine,
        root: Path,
        layer: Layer,
        files: DebFiles,
        **groups: Sequence[PackageFile],
    ) -> None:
        """Run the layer's script, which finds each group of packages in a folder of /inputs."""
        with self._store.temporary_folder() as folder:
            inputs, log = folder / "inputs", folder / "log"
            for group, debs in groups.items():
                (inputs / group).mkdir(parents=True)
                for deb in debs:
                    os.link(files[deb], inputs / group / Path(deb.file).name)
            if engine.install(root, layer.script, inputs, log) != 0:
                kept = self._store.keep_log(log, layer.key)
                raise UnavailableError(f"could not install {layer.label}", hint=f"see {kept}")
        (root / "inputs").rmdir()
