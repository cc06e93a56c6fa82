"""Download archives and unpack them into the cache, which then drops the archive itself."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cudabox.fetch.download import Download, discard_if_damaged, fetch_all
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.store.store import Store


class UnpackedArchives:
    """Packages of one kind of cache entry, each unpacked once under its SHA-256."""

    def __init__(
        self,
        store: Store,
        locate: Callable[[PackageFile], Download],
        extract: Callable[[Path, Path], None],
        kind: str = "archives",
    ) -> None:
        """`locate` is called only for a file that the cache lacks, so it may need a server."""
        self._store = store
        self._locate = locate
        self._extract = extract
        self._kind = kind  # of the cache's entries

    def has(self, sha256: str) -> bool:
        """Return whether the cache has this file, as it came or unpacked."""
        is_unpacked = self._store.seals.has(self._store.path(self._kind, sha256))
        return is_unpacked or self._store.path("downloads", sha256).exists()

    def missing(self, packages: Sequence[PackageFile]) -> list[Download]:
        return [self._locate(each) for each in packages if not self.has(each.sha256)]

    def download(self, label: str, packages: Sequence[PackageFile]) -> None:
        """Download each package of which the cache has no intact copy."""
        for package in packages:
            self._store.seals.discard_unless_sealed(self._store.path(self._kind, package.sha256))
            discard_if_damaged(self._store, package.sha256)
        fetch_all(self._store, label, self.missing(packages))

    def unpack(self, label: str, packages: Sequence[PackageFile]) -> list[Path]:
        """Download the packages, and return each one's folder in the store."""
        self.download(label, packages)
        largest_first = sorted(packages, key=lambda each: -each.size)
        with (
            self._store.context.observer.activity(f"unpacking {label}"),
            ThreadPoolExecutor(os.cpu_count()) as pool,
        ):
            places = dict(zip(largest_first, pool.map(self.unpack_one, largest_first), strict=True))
        return [places[each] for each in packages]

    def unpack_one(self, package: PackageFile) -> Path:
        """Return a downloaded package's folder. A Python sdist stays packed: return its archive."""
        archive = self._store.path("downloads", package.sha256)
        if self._kind == "wheels" and not package.file.endswith(".whl"):
            self._store.mark_used("downloads", package.sha256)
            return archive

        def build(folder: Path) -> None:
            self._store.context.stop.check()
            try:
                self._extract(archive, folder)
            except UnavailableError as error:
                message = f"cannot unpack {package.file}: {error.message}"
                raise UnavailableError(message, hint=error.hint) from None

        folder = self._store.ensure(self._kind, package.sha256, build, check=False)
        archive.unlink(missing_ok=True)
        return folder
