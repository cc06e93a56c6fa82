"""Read the metadata and digests of wheels and sdists, downloading as little as possible."""

import math
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

from cudabox.fetch.download import Download, ask, discard_if_damaged, fetch, fetch_all, save
from cudabox.fetch.memos import remember
from cudabox.fetch.pip_settings import PipUrl
from cudabox.fetch.remote_file import NoRangesError, open_remote
from cudabox.fetch.sdist_metadata import build_requirements, sdist_metadata
from cudabox.fetch.wheels import Indexes, Listed, is_wheel
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.store.store import file_digest

_MOST_METADATA_BYTES = 16 << 20

# Called with each count of bytes downloaded. Where None is passed, downloading is forbidden.
Advance = Callable[[int], None]


class WouldDownloadError(Exception):
    """Raised in a dry run when only the wheel itself could tell what it needs."""


class PythonPackages(Indexes):
    def versions(self, project: str) -> list[str]:
        """Return the versions that have a wheel which was not withdrawn."""
        names = (file.name for file in self.files(project) if not file.is_yanked)
        return list({name.split("-")[1] for name in names if is_wheel(name) and "-" in name})

    def metadata_of_release(self, project: str, version: str) -> str:
        """Return the metadata of a release's wheel for this processor, without the wheel itself."""
        machine = self._context.processor.name
        pattern = rf"[^-]+-{re.escape(version)}(\+[^-]*)?-.*({machine}|any)\.whl$"
        wheels = [file for file in self.files(project) if re.match(pattern, file.name)]
        return self.metadata(wheels[-1], None) if wheels else ""

    def metadata(self, file: Listed, advance: Advance | None) -> str:
        store = self._store
        is_cached = file.sha256 and self._archives.has(file.sha256)
        if not is_cached and is_wheel(file.name):
            question = ("metadata", without_credentials(file.index or ""), file.name, file.sha256)
            read = partial(self._remote_metadata, file)
            if text := remember(store, question, read, what=file.name):
                return str(text)
        digest = self.digest(file, advance)
        if store.seals.has(folder := store.path("wheels", digest)):
            for path in folder.glob("*.dist-info/METADATA"):
                return path.read_text("utf-8", "replace")
        discard_if_damaged(store, digest)
        if not (archive := store.path("downloads", digest)).exists():
            if advance is None:
                raise WouldDownloadError
            store.context.require_network(file.name)
            fetch(store, Download(self.urls(file), digest, file.size), advance)
        if not is_wheel(file.name):
            return sdist_metadata(archive, file.name)
        return _metadata_in(archive, file.name)

    def build_requirements(self, sdist: PackageFile, advance: Advance | None) -> list[str]:
        if advance is None and self.missing([sdist]):
            raise WouldDownloadError
        return build_requirements(self.unpack(sdist.file, [sdist])[0], sdist.file)

    def _remote_metadata(self, wheel: Listed) -> str:
        """Return a wheel's metadata, or "" if the server can only send the whole wheel."""
        url = self.urls(wheel)[0]
        if wheel.has_metadata:
            response = ask(self._context, PipUrl(f"{url}.metadata"))
            if response.status_code == 200:  # a mirror may promise what only its upstream has
                return response.content.decode(errors="replace")
        try:
            return _metadata_in(open_remote(self._context, url), wheel.name)
        except NoRangesError:
            return ""

    def digest(self, wheel: Listed, advance: Advance | None) -> str:
        """Return a file's SHA-256. Where the index gives none, download the file to measure it."""

        def measure() -> str:
            if advance is None:
                raise WouldDownloadError
            draft = self._store.new_path()
            save(self._context, self.urls(wheel)[0], draft, advance=advance)
            digest = file_digest(draft)
            self._store.ensure("downloads", digest, lambda to: os.rename(draft, to), check=False)
            return digest

        question = ("digest", without_credentials(wheel.index or ""), wheel.name)
        return wheel.sha256 or remember(self._store, question, measure, what=wheel.name)

    def other_digest(self, file: PackageFile, algorithm: str, advance: Advance | None) -> str:
        """Return a file's digest by another algorithm than SHA-256, which takes the whole file."""

        def measure() -> str:
            if advance is None:
                raise WouldDownloadError
            [archive] = fetch_all(self._store, file.file, [self._download(file)])
            return file_digest(archive, algorithm)

        question = (algorithm, file.sha256)
        return remember(self._store, question, measure, what=file.file, lifetime=math.inf)


def _metadata_in(wheel: Path | IO[bytes], file: str) -> str:
    try:
        with zipfile.ZipFile(wheel) as content:
            [name] = filter(re.compile(r"[^/]+\.dist-info/METADATA$").match, content.namelist())
            with content.open(name) as member:
                return member.read(_MOST_METADATA_BYTES).decode(errors="replace")
    except (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError):
        raise UnavailableError(f"{file} is not a wheel") from None
