"""Which of conda-forge's packages make up a CUDA release."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from cudabox.fetch import conda
from cudabox.fetch.conda import CondaPackage, NoSolutionError
from cudabox.fetch.memos import remember
from cudabox.model.components import COMPONENTS, CORE
from cudabox.model.lock import Release, packages_from_json, packages_to_json
from cudabox.model.versions import series
from cudabox.store.store import Store
from cudabox.toolchain.packages import index_of, newest_first, series_of

# A component's version does not tell its release (12.4.1 has nvcc 12.4.131). These packages are
# named after the release, and pin the components' versions.
_METAPACKAGES = (
    "cuda-compiler",
    "cuda-libraries",
    "cuda-libraries-dev",
    "cuda-command-line-tools",
    "cuda-toolkit",
)
_NVCC = CORE["nvcc"].package


class CondaToolkits:
    def __init__(self, store: Store, channel: conda.Channel) -> None:
        self._store = store
        self._channel = channel

    def series(self) -> list[str]:
        return list(self._catalogue["series"])

    def find(
        self, requested: str, components: Sequence[str], *, bare_stubs: bool = False
    ) -> Release | None:
        """Find a release. `bare_stubs` takes the stubs' package without its `cuda-driver-dev`."""
        if series(requested) not in self.series():
            return None
        wrapper = CORE["driver-stubs"].package
        renamed = {wrapper: f"{wrapper}_{self._channel.subdir}"} if bare_stubs else {}
        question = (requested, components, renamed) if renamed else (requested, components)
        found = self._remember(question, lambda: self._search(requested, components, renamed))
        return Release(found[0], packages_from_json(found[1])) if found else None

    def _remember(self, question: object, ask: Any) -> Any:
        what = index_of(self._channel)
        return remember(self._store, ("toolkits", self._channel.name, question), ask, what=what)

    @cached_property
    def _catalogue(self) -> dict[str, Any]:
        """Return each X.Y that has an nvcc, and for each X.Y.Z its components' versions."""

        def ask() -> dict[str, Any]:
            with self._store.context.observer.activity(f"reading {index_of(self._channel)}"):
                found = self._channel.search([_NVCC, *_METAPACKAGES])
            releases: dict[str, dict[str, str]] = {}
            for package in found:
                pins = (re.fullmatch(r"(\S+) ([\d.]+?)\.?\*", each) for each in package.depends)
                if package.name != _NVCC:
                    versions = releases.setdefault(package.version, {})
                    versions.update((pin[1], pin[2]) for pin in pins if pin)
            with_nvcc = series_of(package.version for package in found if package.name == _NVCC)
            return {"series": with_nvcc, "releases": releases}

        catalogue: dict[str, Any] = self._remember("catalogue", ask)
        return catalogue

    def releases(self, within: str) -> list[str]:
        return newest_first(self._catalogue["releases"], within)

    def _search(self, requested: str, components: Sequence[str], renamed: dict[str, str]) -> object:
        """Return [version, packages] of the newest release that can be solved, or None."""
        specs = [f"cuda-version {series(requested)}.*"]
        names = {COMPONENTS[name].package for name in (*CORE, *components)}
        specs += sorted(renamed.get(name, name) for name in names)
        candidates = self.releases(requested)
        # Where the index names no release, the newest packages still make an X.Y.
        if requested == series(requested):
            candidates.append(requested)
        for version in candidates:
            pins = dict(self._catalogue["releases"].get(version, {}))
            if "cuda-nvcc" in pins:
                pins[_NVCC] = pins["cuda-nvcc"]
            elif pins and version != self.releases(series(version))[0]:
                continue  # nothing tells which nvcc this older release had
            try:
                packages = self._solve(specs, pins)
            except NoSolutionError:
                continue
            # Keep only CUDA's packages: the base system has its own libgcc and libstdc++.
            cuda = [p for p in packages if any(d.startswith("cuda-version") for d in p.depends)]
            return [version, packages_to_json(cuda)]
        return None

    def _solve(self, specs: Sequence[str], pins: dict[str, str]) -> list[CondaPackage]:
        def solve() -> list[CondaPackage]:
            return self._channel.solve(specs, [f"{name} {v}.*" for name, v in pins.items()])

        packages = solve()
        # NAME has some files in NAME_linux-64, which nothing pins, so the solver may take that from
        # a later patch release. If so, pin it and solve again.
        subdir_pins = {f"{name}_{self._channel.subdir}": version for name, version in pins.items()}
        mismatched = [p.name for p in packages if subdir_pins.get(p.name, p.version) != p.version]
        served = self._channel.search(mismatched) if mismatched else []
        pins |= {p.name: p.version for p in served if subdir_pins[p.name] == p.version}
        return solve() if served else packages
