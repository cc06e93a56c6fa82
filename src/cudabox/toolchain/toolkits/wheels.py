"""Find the wheels of a CUDA release, from the requirements of NVIDIA's `cuda-toolkit` wheel."""

import re
from collections.abc import Sequence
from functools import partial

from cudabox.fetch.wheels import INDEX_NAME, PipIndex
from cudabox.model.components import COMPONENTS, CORE
from cudabox.model.lock import PackageFile, Release
from cudabox.model.versions import Version, version_order
from cudabox.store.store import Store
from cudabox.toolchain.packages import Packages, newest_first, remember_packages, series_of

# The wheels of CUDA 12 have no nvcc, and those of 13.0.0 lack what it needs to link.
_FIRST_COMPLETE_RELEASE = (13, 0, 1)
_PLATFORM = {"sys_platform": "linux", "platform_system": "Linux"}


class WheelToolkits:
    def __init__(self, store: Store, index: PipIndex) -> None:
        self._store = store
        self._index = index

    def series(self) -> list[str]:
        return series_of(self._metawheels())

    def releases(self, within: str) -> list[str]:
        if version_order(within) < (_FIRST_COMPLETE_RELEASE[0],):
            return []
        return newest_first(self._metawheels(), within)

    def find(self, requested: str, components: Sequence[str]) -> Release | None:
        for version in self.releases(requested):
            metawheel = self._metawheels()[version]
            question = ("wheels", self._index.identity, metawheel.sha256, components)
            choose = partial(self._choose, metawheel, (*CORE, *components))
            if wheels := remember_packages(self._store, question, choose, INDEX_NAME):
                return Release(version, wheels)
        return None

    def additions(self, release: str, components: Sequence[str]) -> Packages:
        """Return the wheels of these components alone, for a CUDA 12 from another source."""
        metawheel = self._metawheels(since=(12,)).get(release)
        if metawheel is None:
            return ()
        question = ("wheels of components", self._index.identity, metawheel.sha256, components)
        choose = partial(self._choose, metawheel, components)
        return remember_packages(self._store, question, choose, INDEX_NAME)

    def _metawheels(self, since: Version = _FIRST_COMPLETE_RELEASE) -> dict[str, PackageFile]:
        """Return the `cuda-toolkit` wheels by their X.Y.Z.

        They only list a release's other wheels. A fourth number counts their own reissues.
        """
        if self._store.context.settings.pip_index == "none":
            return {}
        listed = self._index.wheels("cuda-toolkit")
        found = [each for each in listed if re.fullmatch(r"\d+(\.\d+){2,}", each.version)]
        return {
            ".".join(each.version.split(".")[:3]): each
            for each in sorted(found, key=lambda each: version_order(each.version))
            if version_order(each.version) >= since
        }

    def _choose(self, metawheel: PackageFile, components: Sequence[str]) -> list[PackageFile]:
        """Return these components' wheels, or nothing unless the index has them all."""
        from email.parser import Parser

        from packaging.requirements import Requirement
        from packaging.utils import canonicalize_name
        from packaging.version import parse

        metadata = Parser().parsestr(self._index.metadata(metawheel))
        requirements = [Requirement(line) for line in metadata.get_all("Requires-Dist", [])]

        def needs_of(extra: str) -> list[Requirement]:
            system = _PLATFORM | {"platform_machine": self._store.context.machine, "extra": extra}
            return [r for r in requirements if r.marker and r.marker.evaluate(system)]

        needs: dict[str, list[Requirement]] = {}
        for name in components:
            extras = COMPONENTS[name].extras.split()
            if not needs_of(extras[0]):
                return []
            for need in (need for extra in extras for need in needs_of(extra)):
                needs.setdefault(canonicalize_name(need.name), []).append(need)
        wheels = []
        for project, bounds in sorted(needs.items()):
            listed = self._index.wheels(project)
            fitting = [w for w in listed if all(w.version in b.specifier for b in bounds)]
            if not fitting:
                return []
            # Take the oldest: a bound starts at this release's version, and may admit later ones.
            wheels.append(min(fitting, key=lambda wheel: parse(wheel.version)))
        return wheels
