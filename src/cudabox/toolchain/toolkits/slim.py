"""Slim toolkits: only the components that a recipe needs, put together from NVIDIA's binaries.

A release comes from conda-forge or NVIDIA's wheels, whichever has the newer one. Failing that, the
fallbacks are tried in order: a mix of both, NVIDIA's redistributable archives, Debian's packages.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cudabox.context.progress import Missing
from cudabox.fetch.conda import Channel
from cudabox.fetch.unpacked import UnpackedArchives
from cudabox.fetch.wheels import PipIndex
from cudabox.model.components import CORE
from cudabox.model.errors import NetworkError, UnavailableError
from cudabox.model.lock import PackageFile, Release
from cudabox.model.processors import X86_64
from cudabox.model.record import Part
from cudabox.model.versions import is_within, series, version_order
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.interface import Catalogue, Toolkit, alternatives, not_available
from cudabox.toolchain.packages import as_missing, series_of
from cudabox.toolchain.toolkits import debian, layout
from cudabox.toolchain.toolkits.conda import CondaToolkits
from cudabox.toolchain.toolkits.redist import REDIST_NAME, RedistToolkits
from cudabox.toolchain.toolkits.wheels import WheelToolkits

# Records and locks hold these names.
CONDA, WHEELS, REDIST, DEBIAN = "conda-forge", "wheels", "redist", "debian"
_SUFFIXES = {".conda": CONDA, ".tar.bz2": CONDA, ".whl": WHEELS, ".deb": DEBIAN}

# In each source, a package that has nvcc's own version.
_NVCC_NAMES = (CORE["nvcc"].package, "nvidia-cuda-nvcc", "cuda_nvcc", "libnvvm4")
_CUXXFILT_WHEEL = "cuxxfilt from NVIDIA's wheel, with no cu++filt or libcufilt"

Finder = Callable[[str, Sequence[str]], Release | None]


class SlimToolkits(Catalogue):
    def __init__(self, store: Store, channel: Channel, components: Sequence[str]) -> None:
        self._store = store
        index = PipIndex(store)
        self._conda = CondaToolkits(store, channel)
        self._wheels = WheelToolkits(store, index)
        self._redist = RedistToolkits(store)
        self._debian = debian.DebianToolkits(store)
        self._files: dict[str, Channel | PipIndex | UnpackedArchives] = {
            CONDA: channel,
            WHEELS: index,
            REDIST: self._redist.files,
            DEBIAN: self._debian.files,
        }
        self._fallbacks: dict[str, Finder] = {
            CONDA: self._conda.find,
            "NVIDIA's wheels for CUDA 12": self._conda_with_wheels,
            REDIST_NAME: self._redist.find,
            debian.NAME: self._debian.find,
        }
        # For each requested version, the sources that could not be asked for it.
        self._unreachable: dict[str, dict[str, UnavailableError]] = {}
        self._components = sorted(set(components) - set(CORE))
        self._found: dict[str, Release] = {}
        self.label = ", ".join(["slim", *self._components])

    def series(self) -> list[str]:
        sources = (self._conda, self._wheels, self._redist, self._debian)
        return series_of(each for source in sources for each in source.series())

    def releases(self, within: str) -> list[str]:
        sources = (self._conda, self._wheels, self._redist)
        return list({each for source in sources for each in source.releases(within)})

    def find(self, requested: str) -> str | None:
        release = self._newest(requested, self._components)
        if release is None:
            return None
        self._found.setdefault(release.version, replace(release, source=_sources_of(release)))
        return release.version

    def is_large(self, requested: str) -> bool:
        """Whether only Debian has it, whose packages are over ten times the size of the others."""
        is_in_debian = series(requested) in self._debian.series()
        return is_in_debian and not self._newest(requested, self._components, without=debian.NAME)

    def _newest(
        self, requested: str, components: Sequence[str], without: str = ""
    ) -> Release | None:
        """Return the usual sources' newest release. If they have none, ask the others in turn."""
        usual = self._from_usual_sources(requested, components)
        if usual and not _has_cuxxfilt_wheel(usual):
            return usual
        last_resort = usual
        for name, find in self._fallbacks.items():
            try:
                release = find(requested, components) if name != without else None
            except UnavailableError as error:
                self._unreachable.setdefault(requested, {})[name] = error
                self._store.context.note_once(name, f"doing without {name}: {error.message}")
                continue
            if release and not _has_cuxxfilt_wheel(release):
                return release
            last_resort = last_resort or release
        return last_resort

    def _conda_with_wheels(self, requested: str, components: Sequence[str]) -> Release | None:
        """Return what conda-forge has of one CUDA 12 release, with wheels for the rest."""

        def from_conda(version: str, names: Sequence[str]) -> Release | None:
            found = self._conda.find(version, names)
            return found or self._conda.find(version, names, bare_stubs=True)

        if not is_within(requested, "12") or not (core := from_conda(requested, [])):
            return None
        lacking = [name for name in components if not from_conda(core.version, [name])]
        base = from_conda(core.version, [name for name in components if name not in lacking])
        if base is None or not lacking:
            return base
        wheels = self._wheels.additions(core.version, lacking)
        return Release(core.version, base.packages + wheels) if wheels else None

    def _from_usual_sources(self, requested: str, components: Sequence[str]) -> Release | None:
        """Return the newest from conda-forge or wheels. Ties go to conda-forge's real stubs."""
        best = self._conda.find(requested, components)
        newer = [
            each
            for each in self._wheels.releases(requested)
            if best is None or version_order(each) > version_order(best.version)
        ]
        return next(filter(None, (self._wheels.find(each, components) for each in newer)), best)

    def explain(self, requested: str) -> UnavailableError:
        versions = alternatives(self)
        if self._newest(requested, []):
            lacking = [n for n in self._components if not self._newest(requested, [n])]
            what = f"{', '.join(lacking or self._components)} for CUDA {requested}"
        else:
            what = f"CUDA {requested}"
            if series(requested) in versions:
                with suppress(NetworkError):
                    patches = self.releases(series(requested))
                    versions = sorted({*versions, *filter(self.find, patches)}, key=version_order)
        problem = f"the package indexes have no {what}{on_machine(self._store)}"
        for source, error in self._unreachable.get(requested, {}).items():
            problem += f", and {source} could not be asked ({error.message})"
        return not_available(problem, versions)

    def _release(self, version: str) -> Release:
        def ask() -> Release:
            if version not in self._found and self.find(version) != version:
                raise self.explain(version)
            return self._found[version]

        return self._store.context.pins.answer("toolkits", f"CUDA {version} ({self.label})", ask)

    def nvcc_of(self, version: str) -> str | None:
        """Return nvcc's own version in a release, such as 12.4.131 in 12.4.1."""
        packages = self._release(version).packages
        return next((p.version.partition("~")[0] for p in packages if p.name in _NVCC_NAMES), None)

    def missing(self, version: str) -> list[Missing]:
        release = self._release(version)
        if self._store.path("toolkits", self._key(release)).exists():
            return []
        wanted = [
            download
            for source, packages in _by_source(release).items()
            for download in self._files[source].missing(packages)
        ]
        return as_missing(f"CUDA {version}", wanted)

    def provide(self, version: str) -> Toolkit:
        release, label = self._release(version), f"CUDA {version}"
        processor = self._store.context.processor

        def build(folder: Path) -> None:
            unpacked = {
                source: self._files[source].unpack(label, packages)
                for source, packages in _by_source(release).items()
            }
            if DEBIAN in unpacked:
                debian.arrange_debs(unpacked[DEBIAN], folder, version, self._components)
            elif REDIST in unpacked:
                layout.arrange_archives(unpacked[REDIST], folder, version, processor)
            elif CONDA in unpacked:
                wheels = unpacked.get(WHEELS, ())
                layout.arrange_conda(unpacked[CONDA], folder, version, processor, wheels)
            else:
                layout.arrange_wheels(unpacked[WHEELS], folder, version, processor)

        identities = tuple(package.identity for package in release.packages)
        part = Part(label, self._key(release), identities, _sources_of(release))
        folder = self._store.ensure("toolkits", part.digest, build, check=False)
        notes = debian.notes(release)
        if _has_cuxxfilt_wheel(release):
            notes += (f"CUDA {release.version} has {_CUXXFILT_WHEEL}",)
        return Toolkit(folder, part, notes)

    def _key(self, release: Release) -> str:
        digests = [package.sha256 for package in release.packages]
        key = digest_of(layout.LAYOUT_VERSION, release.version, digests)
        # Debian's packages hold several components each, so they alone do not tell the toolkit.
        return digest_of(key, self._components) if DEBIAN in _by_source(release) else key


def _has_cuxxfilt_wheel(release: Release) -> bool:
    """Whether cuxxfilt is from NVIDIA's wheel, a last resort since it has only the header."""
    return any(each.name.startswith("nvidia-cuda-cuxxfilt") for each in release.packages)


def _by_source(release: Release) -> dict[str, list[PackageFile]]:
    """Group a release's packages by source, told by file name since old locks have no more."""
    groups: dict[str, list[PackageFile]] = {}
    for package in release.packages:
        sources = (source for end, source in _SUFFIXES.items() if package.file.endswith(end))
        groups.setdefault(next(sources, REDIST), []).append(package)
    return groups


def _sources_of(release: Release) -> str:
    return " + ".join(_by_source(release))


def on_machine(store: Store) -> str:
    """Return ` on aarch64` or the like for a message, or nothing on x86_64."""
    return "" if store.context.processor == X86_64 else f" on {store.context.machine}"


def is_wheels(release: Release) -> bool:
    return all(package.file.endswith(".whl") for package in release.packages)
