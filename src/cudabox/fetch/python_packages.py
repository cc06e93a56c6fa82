"""The files of Python packages: from the first index that has them: a recipe's, or the user's."""

import hashlib
import itertools
import math
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from cudabox.fetch.download import Download, ask, discard_if_damaged, fetch, fetch_all, save
from cudabox.fetch.remote_file import NoRangesError, open_remote
from cudabox.fetch.sdist_metadata import sdist_metadata
from cudabox.fetch.wheels import (
    INDEX_NAME,
    configured_index,
    discard_damaged_wheels,
    extra_indexes,
    is_stored,
    project_files,
    unpacked_wheel,
    with_login,
)
from cudabox.model.addresses import safe_to_show
from cudabox.model.errors import GoneError, NetworkError, UnavailableError, without_credentials
from cudabox.model.lock import PackageFile
from cudabox.model.once import Once
from cudabox.model.secrets import revealed
from cudabox.store.store import Store, file_digest

if TYPE_CHECKING:
    import pypi_simple

_MOST_METADATA_BYTES = 16 << 20

# Hears of the bytes that arrive. None in its place forbids downloading a wheel.
Advance = Callable[[int], None]


@dataclass(frozen=True)
class Listed:
    """A file on a project's page. Its address may hold a token, so it is looked up when needed."""

    index: str | None = field(repr=False)
    project: str
    name: str
    sha256: str | None
    size: int | None
    requires_python: str | None
    is_yanked: bool
    has_metadata: bool  # beside it, so that it need not be downloaded to be resolved


class WouldDownloadError(Exception):
    """Raised in a dry run when only the wheel itself could tell what it needs."""


class PythonPackages:
    def __init__(self, store: Store, indexes: Sequence[str] = ()) -> None:
        """`indexes` are the recipe's."""
        self._store = store
        self._indexes = indexes
        self._once = Once()

    @property
    def _of_the_user(self) -> list[str | None]:
        settings = self._store.context.settings
        return [configured_index(settings), *extra_indexes(settings)]

    @property
    def identity(self) -> tuple[str | None, ...]:
        own = (without_credentials(each or "") for each in self._of_the_user)
        return " ".join(self._indexes) or None, *own

    @property
    def label(self) -> str:
        addresses = safe_to_show(", ".join(self._indexes))
        return f"{addresses}, with {INDEX_NAME}," if addresses else INDEX_NAME

    def files(self, project: str) -> list[Listed]:
        pages = itertools.chain(
            (self._of_recipe(index, project) for index in self._indexes),
            (self._of_user(index, project) for index in self._of_the_user),
        )
        return self._once(project, lambda: next(filter(None, pages), []))

    def versions(self, project: str) -> list[str]:
        """Return the versions that have a wheel which was not withdrawn."""
        wheels = (e for e in self.files(project) if e.name.endswith(".whl") and not e.is_yanked)
        return list({each.name.split("-")[1] for each in wheels if "-" in each.name})

    def metadata_of_release(self, project: str, version: str) -> str:
        """Return the metadata of a release's wheel for this processor, without the wheel itself."""
        machine = self._store.context.processor.name
        wheels = [
            each
            for each in self.files(project)
            if re.match(rf"[^-]+-{re.escape(version)}(\+[^-]*)?-.*({machine}|any)\.whl$", each.name)
        ]
        return self.metadata(wheels[-1], None) if wheels else ""

    def _of_recipe(self, index: str, project: str) -> list[Listed]:
        try:
            return self._page(index, project, safe_to_show(index))
        except NetworkError as error:
            error.hint = "check the recipe's `index`"
            raise

    def _of_user(self, index: str | None, project: str) -> list[Listed]:
        if index == "none" and self._indexes:
            return []
        if index == "none":
            raise NetworkError("`pip` needs an index", hint="unset CUDABOX_PIP_INDEX")
        try:
            return self._page(index, project, INDEX_NAME)
        except NetworkError as error:
            error.hint = error.hint or "check pip's index-url"
            raise

    def _page(self, index: str | None, project: str, what: str) -> list[Listed]:
        def read() -> list[list[Any]]:
            return [
                [
                    *(each.filename, _sha256(each.digests), each.size),
                    *(each.requires_python, each.is_yanked, bool(each.has_metadata)),
                ]
                for each in self._links(index, project)
                if not re.search(r"-(win|macosx|musllinux|ios|android)[^-]*\.whl$", each.filename)
            ]

        question = ("python files", without_credentials(index or ""), project)
        listed = self._store.remember(question, read, what=what)
        return [Listed(index, project, *each) for each in listed]

    def _links(self, index: str | None, project: str) -> list["pypi_simple.DistributionPackage"]:
        """Return a project's page as the index serves it in this run."""

        def read() -> list["pypi_simple.DistributionPackage"]:
            if index is None or index not in self._indexes:
                return project_files(self._store, index, project)
            # Some answer 403 for what they lack, as every bucket of S3 does.
            files = project_files(self._store, revealed(index), project, absent=(403, 404))
            # An HTTPS index takes no permission, so it must not lead elsewhere.
            schemes = ("https://", index.partition("//")[0] + "//")
            return [each for each in files if each.url.startswith(schemes)]

        return self._once((index, project), read)

    def _urls(self, file: Listed) -> list[str]:
        links = (e for e in self._links(file.index, file.project) if e.filename == file.name)
        if urls := [with_login(each.url, file.index) for each in links]:
            return urls
        raise GoneError(f"{self.label} no longer has {file.name}")

    def metadata(self, file: Listed, advance: Advance | None) -> str:
        store = self._store
        is_here = file.sha256 and is_stored(store, file.sha256)
        if not is_here and is_wheel(file.name):
            question = ("metadata", without_credentials(file.index or ""), file.name, file.sha256)
            if text := store.remember(question, lambda: self._served(file), what=file.name):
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
            fetch(store, Download(self._urls(file), digest, file.size), advance)
        if not is_wheel(file.name):
            return sdist_metadata(archive, file.name)
        return _metadata_in(archive, file.name)

    def _served(self, wheel: Listed) -> str:
        """Return a wheel's metadata if that can be had without all of the wheel."""
        url = self._urls(wheel)[0]
        if wheel.has_metadata:
            response = ask(self._store, f"{url}.metadata")
            if response.status_code == 200:  # a mirror may promise what only its upstream has
                return response.content.decode(errors="replace")
        try:
            return _metadata_in(open_remote(self._store, url), wheel.name)
        except NoRangesError:
            return ""

    def digest(self, wheel: Listed, advance: Advance | None) -> str:
        """Where the index gives none, that of what it serves."""

        def measure() -> str:
            if advance is None:
                raise WouldDownloadError
            save(self._store, self._urls(wheel)[0], draft := self._store.new_path(), None, advance)
            digest = file_digest(draft)
            self._store.ensure("downloads", digest, lambda to: os.rename(draft, to), check=False)
            return digest

        question = ("digest", without_credentials(wheel.index or ""), wheel.name)
        return wheel.sha256 or str(self._store.remember(question, measure, what=wheel.name))

    def other_digest(self, file: PackageFile, algorithm: str, advance: Advance | None) -> str:
        """Return a file's digest by another algorithm than SHA-256, which takes the whole file."""

        def measure() -> str:
            if advance is None:
                raise WouldDownloadError
            [archive] = fetch_all(self._store, file.file, [self._download(file)])
            digest = hashlib.new(algorithm)
            with archive.open("rb") as content:
                while chunk := content.read(1 << 20):
                    digest.update(chunk)
            return digest.hexdigest()

        question = (algorithm, file.sha256)
        return str(self._store.remember(question, measure, what=file.file, lifetime=math.inf))

    def _download(self, wheel: PackageFile) -> Download:
        for file in self.files(wheel.name):
            if file.name == wheel.file:
                return Download(partial(self._urls, file), wheel.sha256, wheel.size or None)
        raise GoneError(f"{self.label} has no {wheel.file}")

    def missing(self, wheels: Sequence[PackageFile]) -> list[Download]:
        return [self._download(each) for each in wheels if not is_stored(self._store, each.sha256)]

    def fetch(self, label: str, files: Sequence[PackageFile]) -> dict[PackageFile, Path]:
        """Return their places in the store: a wheel's is a folder, an sdist's the archive."""
        store = self._store
        discard_damaged_wheels(store, files)
        fetch_all(store, label, self.missing(files))

        def place(file: PackageFile) -> Path:
            store.mark_used("downloads", file.sha256)
            archive = store.path("downloads", file.sha256)
            return unpacked_wheel(store, file) if is_wheel(file.file) else archive

        largest_first = sorted(files, key=lambda each: -each.size)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            places = dict(zip(largest_first, pool.map(place, largest_first), strict=True))
        return {each: places[each] for each in files}


def is_wheel(file: str) -> bool:
    return file.endswith(".whl")


def _metadata_in(wheel: Path | IO[bytes], file: str) -> str:
    try:
        with zipfile.ZipFile(wheel) as content:
            [name] = filter(re.compile(r"[^/]+\.dist-info/METADATA$").match, content.namelist())
            with content.open(name) as member:
                return member.read(_MOST_METADATA_BYTES).decode(errors="replace")
    except (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError):
        raise UnavailableError(f"{file} is not a wheel") from None


def _sha256(digests: Mapping[str, str]) -> str | None:
    """It becomes a file's name in the cache, and the index may be a stranger's."""
    digest = digests.get("sha256", "").lower()
    return digest if re.fullmatch("[0-9a-f]{64}", digest) else None
