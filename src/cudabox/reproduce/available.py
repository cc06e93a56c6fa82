"""Ask the package indexes and registries which toolchains `cudabox repro` can get."""

import re
from collections.abc import Collection

from cudabox.engine.nvidia import host_gpus
from cudabox.fetch.python_packages import PythonPackages
from cudabox.model.errors import EngineError, UnavailableError
from cudabox.model.once import Once
from cudabox.model.systems import needs_registry, slim_systems
from cudabox.model.toolkit_sources import uses_images
from cudabox.model.versions import is_within, parse_version, series, version_order
from cudabox.reproduce.project import Project
from cudabox.runner.session import Session
from cudabox.toolchain.systems.image_base import ImageBase
from cudabox.toolchain.toolchains import Needs, Toolchains
from cudabox.toolchain.toolkits.image_supplier import ImageSupplier
from cudabox.toolchain.toolkits.library_releases import newest_release
from cudabox.toolchain.toolkits.slim import SlimToolkits


class AvailableToolchains:
    def __init__(self, session: Session, project: Project) -> None:
        self.toolkits = project.task.toolkits
        self.may_download = False
        self._store = session.store
        self._engine = session.engine
        self._image = project.task.needs.image
        self._fixed_systems = project.fixed_systems  # if there are any, no other system is used
        self._once = Once()

    def _toolchains(self, components: Collection[str] = ()) -> Toolchains:
        key = tuple(sorted(components))
        needs = Needs(self.toolkits, self._image, (), key)
        return self._once(key, lambda: Toolchains(self._store, self._engine, needs))

    def series(self) -> list[str]:
        """Return the X.Y versions on offer, oldest first. `release` may still refuse one."""
        return self._toolchains().supplier.catalogue(None).series()

    def release(self, version: str, components: Collection[str] = ()) -> str | None:
        catalogue = self._toolchains(components).supplier.catalogue(None)
        if "." not in version:
            within = (each for each in catalogue.series() if is_within(each, version))
            return next(filter(None, map(catalogue.find, within)), None)
        # For images, `find` accepts a tag that is not listed, so check the list first.
        is_listed = not uses_images(self.toolkits) or version in catalogue.releases(series(version))
        is_series = version == series(version) and version in catalogue.series()
        return catalogue.find(version) if is_listed or is_series else None

    def release_with_nvcc(self, nvcc: str, components: Collection[str]) -> str | None:
        catalogue = self._toolchains(components).supplier.catalogue(None)
        if not isinstance(catalogue, SlimToolkits):
            return None
        releases = sorted(catalogue.releases(series(nvcc)), key=version_order, reverse=True)
        matching = (e for e in releases if catalogue.find(e) and catalogue.nvcc_of(e) == nvcc)
        return next(matching, None)

    def systems(self, release: str) -> list[str]:
        supplier = self._toolchains().supplier
        if isinstance(supplier, ImageSupplier):
            return self._fixed_systems or supplier.tags.systems(release)
        return self._fixed_systems or slim_systems()

    def has_system(self, name: str) -> bool:
        """Tell whether a base system is usable: its registry or archive may be unreachable."""

        def ask() -> bool:
            base = ImageBase(self._store, self._engine, name, ())
            try:
                base.provide(self._engine()) if self.may_download else base.pinned()
            except (UnavailableError, EngineError) as error:
                self._store.context.observer.note(f"doing without {name}: {error.message}")
                return False
            return True

        if name in self._fixed_systems or uses_images(self.toolkits):
            return True
        return not needs_registry(name) or self._once(name, ask)

    def driver(self, version: str) -> str | None:
        """Return a packaged driver of this version's branch, unless the host's is as new."""
        branch = version_order(version)[:1]
        if not branch or any(version_order(gpu.driver)[:1] >= branch for gpu in host_gpus()):
            return None
        served = self._toolchains().libraries.releases.drivers()
        found = newest_release(served, version) or newest_release(served, str(branch[0]))
        return found.version if found else None

    def pytorch_releases(self) -> dict[str, list[str]]:
        """Return each release on pip's index, with the Pythons that it has wheels for."""

        def ask() -> dict[str, list[str]]:
            wheel = rf"torch-([\d.]+)[^-]*-(?:\d+-)?cp3(\d+)-.*linux.*{self._store.context.machine}"
            pythons: dict[str, list[str]] = {}
            for file in PythonPackages(self._store).files("torch"):
                if not file.is_yanked and (found := re.match(wheel, file.name)):
                    pythons.setdefault(found[1], []).append(f"3.{found[2]}")
            return {release: each for release, each in pythons.items() if parse_version(release)}

        return self._once(PythonPackages, ask)

    def compiler(self, name: str, major: int, system: str | None) -> str | None:
        """Return the available major version of a compiler that is nearest to `major`."""
        if name == "gcc" and self._toolchains().supplier.gcc_of(system) == str(major):
            return str(major)
        catalogue = self._toolchains().compilers[name]
        by_distance = sorted(catalogue.series(), key=lambda each: abs(int(each) - major))
        return next(filter(catalogue.find, by_distance), None)
