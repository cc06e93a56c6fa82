"""Resolve a requested version of NCCL, cuDNN or the driver to wheels or conda packages."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from cudabox.fetch.conda import Channel, CondaPackage
from cudabox.fetch.memos import remember
from cudabox.fetch.wheels import PipIndex
from cudabox.model.components import LIBRARIES
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import Release, packages_from_json, packages_to_json
from cudabox.model.versions import is_within, parse_version, series, version_order
from cudabox.store.store import Store
from cudabox.toolchain.interface import not_available
from cudabox.toolchain.packages import index_of
from cudabox.toolchain.toolkits.slim import on_machine

_DRIVER_PACKAGE = "cuda-compat-impl"  # NVIDIA's forward-compatibility package


class LibraryReleases:
    def __init__(self, store: Store, channel: Channel, index: PipIndex) -> None:
        self._store = store
        self._channel = channel
        self._index = index

    def release(self, name: str, requested: str, cuda: str) -> Release:
        """Return NVIDIA's wheel, or else conda-forge's build. No version means the newest."""
        major = cuda.partition(".")[0]

        def ask() -> Release:
            available: list[Release] = []
            # Wheels come first: conda-forge's NCCL may need a newer libstdc++ than the system has.
            for source in (self._wheels, self._conda):
                available += source(name, major)
                if found := newest_release(available, requested):
                    return found
            raise self._explain(name, requested, major, available)

        question = f"{name} {requested or 'latest'} for CUDA {major}"
        return self._store.context.pins.answer("toolkits", question, ask)

    def versions(self, name: str, cuda: str) -> list[str]:
        major = cuda.partition(".")[0]
        return [each.version for each in (*self._wheels(name, major), *self._conda(name, major))]

    def _wheels(self, name: str, major: str) -> list[Release]:
        if self._store.context.settings.pip_index == "none":
            return []
        wheels = self._index.wheels(f"{LIBRARIES[name].wheel}{major}")
        return [Release(each.version, (each,)) for each in wheels if parse_version(each.version)]

    def _conda(self, name: str, major: str) -> list[Release]:
        def ask() -> Iterable[Release]:
            return conda_releases(self._channel.search(LIBRARIES[name].packages), name, major)

        return self._remember((name, self._channel.name, major), ask)

    def _remember(self, question: object, ask: Callable[[], Iterable[Release]]) -> list[Release]:
        def as_json() -> list[Any]:
            return [[each.version, packages_to_json(each.packages)] for each in ask()]

        listed = remember(self._store, question, as_json, what=index_of(self._channel))
        return [Release(version, packages_from_json(packages)) for version, packages in listed]

    def drivers(self) -> list[Release]:
        def ask() -> Iterable[Release]:
            builds = {each.version: each for each in self._channel.search([_DRIVER_PACKAGE])}
            return [Release(version, (each,)) for version, each in builds.items()]

        return self._remember((_DRIVER_PACKAGE, self._channel.name), ask)

    def driver(self, requested: str) -> Release:
        def ask() -> Release:
            available = self.drivers()
            if found := newest_release(available, requested):
                return found
            versions = sorted((each.version for each in available), key=version_order)
            raise not_available(f"the package indexes have no driver {requested}".strip(), versions)

        return self._store.context.pins.answer("toolkits", f"driver {requested or 'latest'}", ask)

    def _explain(
        self, name: str, requested: str, major: str, available: Sequence[Release]
    ) -> UnavailableError:
        def shortened(version: str) -> str:
            is_near = series(version) == series(requested)
            return ".".join(version.split(".")[:3]) if is_near else series(version)

        what = f"{name} {requested}".strip()
        problem = f"the package indexes have no {what} for CUDA {major}{on_machine(self._store)}"
        versions = {shortened(each.version) for each in available}
        return not_available(problem, sorted(versions, key=version_order))


def newest_release(available: Sequence[Release], requested: str) -> Release | None:
    fitting = [each for each in available if not requested or is_within(each.version, requested)]
    return max(fitting, key=lambda each: version_order(each.version), default=None)


def conda_releases(found: Sequence[CondaPackage], name: str, major: str) -> Iterator[Release]:
    """Yield a library's complete releases for a CUDA major version, newest build first.

    Dependencies are followed here, since conda's solver would add a whole toolkit.
    """
    # By NAME-VERSION-BUILD.
    by_build = {re.sub(r"^.*/|\.conda$|\.tar\.bz2$", "", each.file): each for each in found}

    def with_dependencies(package: CondaPackage) -> list[CondaPackage]:
        parts = (each.split() for each in package.depends)
        own = [by_build["-".join(part)] for part in parts if part[0] in LIBRARIES[name].packages]
        return [package, *(each for part in own for each in with_dependencies(part))]

    for build in sorted(by_build, key=lambda b: version_order(b.rpartition("_")[2]), reverse=True):
        package, needs = by_build[build], "\n".join(by_build[build].depends)
        is_fitting = re.search(rf"(?m)^cuda-version (>=)?{major}\b", needs) and "tegra" not in needs
        if package.name == name and is_fitting and parse_version(package.version):
            with suppress(KeyError):  # the mirror lacks a part
                parts = {each.file: each for each in with_dependencies(package)}
                yield Release(package.version, tuple(parts.values()))
