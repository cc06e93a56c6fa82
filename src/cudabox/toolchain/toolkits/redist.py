"""Find a CUDA release's redistributable archives, from NVIDIA's redistrib_X.Y.Z.json."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from cudabox.fetch.download import Download, ask, refusal
from cudabox.fetch.unpacked import UnpackedArchives
from cudabox.model.addresses import without_credentials
from cudabox.model.components import CORE
from cudabox.model.errors import NetworkError
from cudabox.model.lock import PackageFile, Release
from cudabox.model.processors import AARCH64, X86_64
from cudabox.model.versions import series, version_order
from cudabox.store.archives import ConfinedUnpacker, unpack_tar
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.packages import newest_first, remember_packages, series_of
from cudabox.toolchain.toolkits.image_tags import published_releases

REDIST_NAME = "NVIDIA's redistributable archives"

# Earlier manifests lack parts that nvcc needs.
_FIRST_COMPLETE_RELEASE = (11, 4, 2)
_PLATFORMS = {X86_64: "linux-x86_64", AARCH64: "linux-sbsa"}
# Many networks let only their own mirrors through, and silently drop other requests.
PATIENCE_SECONDS = 5
_SILENCE_LIFETIME = 3600

# For each component, its archives. The first is required, under one of the names that `|`
# separates. The others are taken where they exist: later releases split them off, or need them.
ARCHIVES = {
    "nvcc": "cuda_nvcc cuda_crt libnvvm",
    "cudart": "cuda_cudart cuda_culibos",
    "cccl": "cccl|cuda_cccl",
    "driver-stubs": "cuda_cudart",
    "cublas": "libcublas",
    "cufft": "libcufft",
    "cufile": "libcufile",
    "cuobjdump": "cuda_cuobjdump",
    "cupti": "cuda_cupti",
    "curand": "libcurand",
    "cusolver": "libcusolver libcublas libcusparse libnvjitlink",
    "cusparse": "libcusparse libnvjitlink",
    "cuxxfilt": "cuda_cuxxfilt",
    "npp": "libnpp",
    "nvdisasm": "cuda_nvdisasm",
    "nvfatbin": "libnvfatbin",
    "nvjitlink": "libnvjitlink",
    "nvjpeg": "libnvjpeg",
    "nvml": "cuda_nvml_dev",
    "nvprune": "cuda_nvprune",
    "nvptxcompiler": "libnvptxcompiler|cuda_nvcc",
    "nvrtc": "cuda_nvrtc",
    "nvtx": "cuda_nvtx",
    "profiler-api": "cuda_profiler_api|cuda_nvprof",
    "sanitizer": "cuda_sanitizer_api",
}
_ARCHIVE_NAMES = {name for names in ARCHIVES.values() for name in names.replace("|", " ").split()}


class RedistToolkits:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._mirror = store.context.settings.redist_mirror
        self.files = UnpackedArchives(store, self._locate, self._extract)

    def series(self) -> list[str]:
        """Return the series that the server may have. It has no index, so it is not asked."""
        return series_of(filter(self._may_have, published_releases()))

    def releases(self, within: str) -> list[str]:
        return newest_first(filter(self._may_have, published_releases()), within)

    def _may_have(self, release: str) -> bool:
        version = version_order(release)
        return self._mirror is not None and len(version) == 3 and version >= _FIRST_COMPLETE_RELEASE

    def find(self, requested: str, components: Sequence[str]) -> Release | None:
        if "." not in requested:  # a major version alone would hide what the indexes have of it
            return None
        # A release that is newer than this cudabox may have a manifest too.
        unknown_release = f"{requested}.0" if requested == series(requested) else requested
        for version in filter(self._may_have, self.releases(requested) or [unknown_release]):
            if archives := _choose(self._manifest(version), components):
                return Release(version, archives)
        return None

    def _manifest(self, version: str) -> dict[str, PackageFile]:
        url = f"{self._mirror}/redistrib_{version}.json"
        question = ("redist", without_credentials(url), sorted(_ARCHIVE_NAMES))
        read = partial(self._read_unless_silent, url)
        archives = remember_packages(self._store, question, read, REDIST_NAME)
        return {archive.name: archive for archive in archives}

    def _read_unless_silent(self, url: str) -> list[PackageFile]:
        """Read a manifest. If the server did not answer in the last hour, raise without waiting."""
        key = digest_of("redist is silent", without_credentials(self._mirror or ""))
        memo = self._store.read_json("memos", key)
        asks_anew = self._store.context.asks_servers_anew
        oldest = self._store.started if asks_anew else time.time() - _SILENCE_LIFETIME
        if memo and oldest <= memo["time"] <= time.time():
            raise NetworkError(memo["answer"])
        try:
            return self._read(url)
        except NetworkError as error:
            self._store.write_json("memos", key, {"time": time.time(), "answer": error.message})
            raise

    def _read(self, url: str) -> list[PackageFile]:
        response = ask(self._store.context, url, attempts=1, patience=PATIENCE_SECONDS)
        if response.status_code == 404:
            return []
        if response.status_code != 200:
            raise NetworkError(refusal(response).message)
        try:
            return _archives_in(response.json(), _PLATFORMS[self._store.context.processor])
        except (AttributeError, KeyError, TypeError, ValueError):
            # A proxy's own page must not be remembered as a release with no archives.
            raise NetworkError(f"{without_credentials(url)} is not a manifest") from None

    def _locate(self, archive: PackageFile) -> Download:
        if self._mirror is None:
            raise NetworkError(f"the lock needs {REDIST_NAME}", hint="unset CUDABOX_REDIST_MIRROR")
        return Download((f"{self._mirror}/{archive.file}",), archive.sha256, archive.size)

    def _extract(self, archive: Path, folder: Path) -> None:
        with archive.open("rb") as stream:
            unpack_tar(stream, folder, self._store.context.stop.check, ConfinedUnpacker)


def _archives_in(manifest: dict[str, Any], platform: str) -> list[PackageFile]:
    return [
        PackageFile(name, part["version"], file["relative_path"], file["sha256"], int(file["size"]))
        for name, part in manifest.items()
        if name in _ARCHIVE_NAMES and (file := part.get(platform))
    ]


def _choose(listed: dict[str, PackageFile], components: Sequence[str]) -> tuple[PackageFile, ...]:
    """Return the archives of the core and these components, or none if the release lacks one."""
    chosen: set[str] = set()
    for component in (*CORE, *components):
        first, *others = ARCHIVES[component].split()
        found = next((name for name in first.split("|") if name in listed), None)
        if found is None:
            return ()
        chosen |= {found, *(name for name in others if name in listed)}
    return tuple(listed[name] for name in sorted(chosen))
