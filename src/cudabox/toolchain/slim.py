"""Slim toolkits: NVIDIA's binaries from conda-forge, only the components that a recipe needs."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from cudabox.model.components import COMPONENTS, CORE
from cudabox.model.progress import Missing
from cudabox.model.record import Part
from cudabox.model.versions import is_within, series, version_order
from cudabox.store import conda
from cudabox.store.conda import CondaPackage, NoSolutionError
from cudabox.store.download import total_size
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.layout import LAYOUT_VERSION, arrange_conda
from cudabox.toolchain.toolkits import Toolkit, not_available

# A component's version does not tell its release (12.4.1 has nvcc 12.4.131). These packages do.
_RELEASE_PACKAGES = (
    "cuda-compiler",
    "cuda-libraries",
    "cuda-libraries-dev",
    "cuda-command-line-tools",
    "cuda-toolkit",
)
_NVCC = CORE["nvcc"].package


class SlimToolkits:
    def __init__(self, store: Store, components: Sequence[str]) -> None:
        self._store = store
        self._channel = conda.Channel(store)
        self._components = sorted(set(components) - set(CORE))
        self._packages: dict[str, tuple[CondaPackage, ...]] = {}

    def available(self) -> list[str]:
        return [each for each in self._catalogue["series"] if self._find(each, self._components)]

    def resolve(self, requested: str) -> str:
        found = self._find(requested, self._components)
        if found is None:
            raise self._explain(requested)
        self._packages[found["version"]] = conda.from_json(found["packages"])
        return str(found["version"])

    def missing(self, version: str) -> list[Missing]:
        wanted = self._channel.missing(self._packages[version])
        return [Missing(f"CUDA {version}", total_size(wanted))] if wanted else []

    def provide(self, version: str) -> Toolkit:
        packages = self._packages[version]
        key = digest_of(LAYOUT_VERSION, version, [package.sha256 for package in packages])

        def build(folder: Path) -> None:
            arrange_conda(self._channel.unpack(f"CUDA {version}", packages), folder, version)

        part = Part(f"CUDA {version}", key, tuple(package.identity for package in packages))
        return Toolkit(self._store.ensure("toolkits", key, build), part)

    def _explain(self, requested: str) -> Exception:
        versions = self.available()
        if self._find(requested, []):
            lacking = [n for n in self._components if not self._find(requested, [n])]
            what = f"{', '.join(lacking or self._components)} for CUDA {requested}"
        else:
            what = f"CUDA {requested}"
            if series(requested) in versions:
                releases = [
                    r for r in self._releases(series(requested)) if self._find(r, self._components)
                ]
                versions = sorted({*versions, *releases}, key=version_order)
        return not_available(f"{self._channel.label} has no {what}", versions)

    def _remember(self, question: object, ask: Any) -> Any:
        what = f"the index of {self._channel.label}"
        return self._store.remember(("slim", self._channel.name, question), ask, what=what)

    @cached_property
    def _catalogue(self) -> dict[str, Any]:
        """Each X.Y that has an nvcc, and for each X.Y.Z its components' versions."""

        def ask() -> dict[str, Any]:
            with self._store.observer.activity(f"reading the index of {self._channel.label}"):
                found = self._channel.search([_NVCC, *_RELEASE_PACKAGES])
            releases: dict[str, dict[str, str]] = {}
            for package in found:
                pins = (re.fullmatch(r"(\S+) ([\d.]+?)\.?\*", each) for each in package.depends)
                if package.name != _NVCC:
                    releases.setdefault(package.version, {}).update((p[1], p[2]) for p in pins if p)
            with_nvcc = {series(package.version) for package in found if package.name == _NVCC}
            return {"series": sorted(with_nvcc, key=version_order), "releases": releases}

        catalogue: dict[str, Any] = self._remember("catalogue", ask)
        return catalogue

    def _releases(self, within: str) -> list[str]:
        """Newest first."""
        releases = (each for each in self._catalogue["releases"] if is_within(each, within))
        return sorted(releases, key=version_order, reverse=True)

    def _find(self, requested: str, components: Sequence[str]) -> dict[str, Any] | None:
        if series(requested) not in self._catalogue["series"]:
            return None
        found: dict[str, Any] | None = self._remember(
            (requested, components), lambda: self._search(requested, components)
        )
        return found

    def _search(self, requested: str, components: Sequence[str]) -> dict[str, Any] | None:
        specs = [f"cuda-version {series(requested)}.*"]
        specs += sorted({COMPONENTS[name].package for name in (*CORE, *components)})
        # Where the index names no release, the newest packages still make an X.Y.
        candidates = self._releases(requested) + [requested] * (requested == series(requested))
        for version in candidates:
            pins = dict(self._catalogue["releases"].get(version, {}))
            if "cuda-nvcc" in pins:
                pins[_NVCC] = pins["cuda-nvcc"]
            elif pins and version != self._releases(series(version))[0]:
                continue  # nothing tells which nvcc this older release had
            try:
                packages = self._solve(specs, pins)
            except NoSolutionError:
                continue
            # The base system has its own libgcc and libstdc++.
            cuda = [p for p in packages if any(d.startswith("cuda-version") for d in p.depends)]
            return {"version": version, "packages": conda.to_json(cuda)}
        return None

    def _solve(self, specs: Sequence[str], pins: dict[str, str]) -> list[CondaPackage]:
        def solve() -> list[CondaPackage]:
            return self._channel.solve(specs, [f"{name} {v}.*" for name, v in pins.items()])

        packages = solve()
        # Some files are in a twin package that nothing pins: it would be from a later patch.
        twins = {f"{name}_linux-64": version for name, version in pins.items()}
        strays = [p.name for p in packages if twins.get(p.name, p.version) != p.version]
        served = self._channel.search(strays) if strays else []
        pins |= {p.name: p.version for p in served if twins[p.name] == p.version}
        return solve() if served else packages
