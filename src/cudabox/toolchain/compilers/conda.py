"""Find gcc and clang releases on conda-forge, and install them into the cache."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cudabox.context.progress import Missing
from cudabox.engine.interface import Mount
from cudabox.fetch.conda import Channel, CondaPackage, NoSolutionError
from cudabox.fetch.download import total_size
from cudabox.fetch.memos import remember
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import Release, packages_from_json, packages_to_json
from cudabox.model.record import Part
from cudabox.model.versions import is_within, parse_version, series, version_order
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.compilers import layout
from cudabox.toolchain.interface import Catalogue, alternatives, not_available
from cudabox.toolchain.packages import as_missing, index_of, part_of

# Packages whose files the base system already has.
_SKIPPED_PACKAGES = ("sysroot_", "kernel-headers_", "tzdata")


class CondaCompilers(Catalogue):
    """The releases of one compiler. `name` is `gcc` or `clang`."""

    label = "slim"

    def __init__(self, store: Store, channel: Channel, name: str) -> None:
        self._store = store
        self._channel = channel
        self._name = name
        self._gcc_package = f"gxx_impl_{store.context.processor.conda}"

    def series(self) -> list[str]:
        def ask() -> list[str]:
            return sorted({each.partition(".")[0] for each in self._versions()}, key=version_order)

        return list(self._remember("series", ask))

    def releases(self, within: str) -> list[str]:
        listed = self._remember("releases", self._versions)
        return [each for each in listed if parse_version(each) and is_within(each, within)]

    def _versions(self) -> list[str]:
        found = self._channel.search([self._gcc_package if self._name == "gcc" else "clang"])
        return sorted({each.version for each in found})

    def find(self, requested: str) -> str | None:
        found = self._find(requested)
        return found.version if found else None

    def explain(self, requested: str) -> UnavailableError:
        problem = f"{self._channel.label} has no {self._name} {requested}"
        return not_available(problem, alternatives(self))

    def _remember(self, question: str, ask: Callable[[], object]) -> Any:
        """Return the cached answer to a question to the index. `ask` gets it the first time."""
        what = index_of(self._channel)
        return remember(self._store, (self._name, self._channel.name, question), ask, what=what)

    def _find(self, requested: str) -> Release | None:
        is_gcc, major = self._name == "gcc", requested.partition(".")[0]
        main = self._gcc_package if is_gcc else f"clang-{major}"

        def ask() -> object:
            openmp = [] if is_gcc else ["llvm-openmp"]
            try:
                solved = self._channel.solve([f"{main} {requested}.*", *openmp])
            except NoSolutionError:
                return []
            if not is_gcc:
                with suppress(NoSolutionError):  # the linker for -flto, where there is one
                    pinned = (f"{each.name} =={each.version}" for each in solved)
                    solved = self._channel.solve([*pinned, f"lld {major}.*"])
                version = next(p.version for p in solved if p.name == main)
                solved += self._sanitizers(version, solved) + self._offload_tools(version)
            return packages_to_json(p for p in solved if not p.name.startswith(_SKIPPED_PACKAGES))

        question = requested if is_gcc else f"{requested} with lld and its tools"
        packages = packages_from_json(self._remember(question, ask))
        return next((Release(p.version, packages) for p in packages if p.name == main), None)

    def _sanitizers(self, version: str, solved: Sequence[CondaPackage]) -> list[CondaPackage]:
        """Return an older clang's sanitizers without their dependencies, which include gcc."""
        name = f"compiler-rt_{self._store.context.processor.conda}"
        if any(each.name == name for each in solved):
            return []
        return [each for each in self._channel.search([name]) if each.version == version][-1:]

    def _offload_tools(self, version: str) -> list[CondaPackage]:
        """Return the packages with which a newer clang links CUDA code, without dependencies.

        Their programs load only libraries that clang has, in any patch release of it.
        """
        major = version.partition(".")[0]
        if int(major) < layout.FIRST_WITH_OFFLOAD_TOOLS:
            return []
        tools = []
        for name in ("clang-tools", f"llvm-tools-{major}"):
            builds = self._channel.search([name])
            fitting = [each for each in builds if series(each.version) == series(version)]
            # The very same version is best, and then the newest.
            fitting.sort(key=lambda each: (each.version == version, version_order(each.version)))
            tools += fitting[-1:]
        return tools

    def release(self, requested: str) -> Release:
        """Return the release that the lock pins for this version, or else the index's newest."""

        def ask() -> Release:
            if found := self._find(requested):
                return found
            raise self.explain(requested)

        return self._store.context.pins.answer("compilers", f"{self._name} {requested}", ask)

    def missing(self, requested: str) -> list[Missing]:
        release = self.release(requested)
        wanted = self._channel.missing(release.packages)
        label = f"{self._name} {release.version}"
        if wanted and self._is_cached_for_some_system(release):  # only a sandbox can tell for which
            label += ", if it is new to this system"
            return [Missing(label, total_size(wanted), is_certain=False)]
        return as_missing(label, wanted)

    def _mount_point(self, release: Release) -> str:
        return f"/opt/{self._name}-{release.version}"

    def _is_cached_for_some_system(self, release: Release) -> bool:
        for command in self._store.root.glob(f"compilers/*/{layout.COMMANDS}/gcc"):
            with suppress(OSError):
                if f"{self._mount_point(release)}/".encode() in command.read_bytes():
                    return True
        return False

    def gcc_command_for(self, clang: str) -> Mount:
        """Return a folder with a `gcc` that calls a system's own clang."""
        key = digest_of(layout.LAYOUT_VERSION, clang)

        def build(folder: Path) -> None:
            folder.mkdir()
            layout.write_command(folder / "gcc", [clang], [layout.CXX_UNDER_NVCC])

        return Mount(self._store.ensure("compilers", key, build), "/opt/cudabox/clang", key)

    def provide(self, release: Release, base: layout.Base) -> tuple[Mount, Part]:
        label, home = f"{self._name} {release.version}", self._mount_point(release)
        digests = [package.sha256 for package in release.packages]
        key = digest_of(layout.LAYOUT_VERSION, asdict(base), digests)

        def build(folder: Path) -> None:
            packages = self._channel.unpack(label, release.packages)
            machine = self._store.context.machine
            layout.arrange(self._name, release.version, packages, base, folder, home, machine)

        part = part_of(label, key, release.packages)
        return Mount(self._store.ensure("compilers", key, build), home, key), part
