"""List the files that Python package indexes have, and download them into the cache."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from cudabox.context.context import Context
from cudabox.context.settings import Settings
from cudabox.fetch.download import Download, PassingError, ask, refusal
from cudabox.fetch.memos import remember
from cudabox.fetch.pip_settings import PipUrl, pip_setting
from cudabox.fetch.unpacked import UnpackedArchives
from cudabox.model.addresses import keep_private, safe_to_show, without_credentials
from cudabox.model.errors import GoneError, NetworkError
from cudabox.model.lock import PackageFile
from cudabox.model.once import Once
from cudabox.model.secrets import revealed
from cudabox.model.supplies import ADDRESS_OPTIONS, PipOption
from cudabox.store.archives import unpack_zip
from cudabox.store.store import Store

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_WHEEL_FOR_PROCESSOR = r"-(any|[^-]*manylinux[^-]*{})\.whl$"
INDEX_NAME = "pip's index"


def configured_index(settings: Settings) -> str | None:
    """Return the index that cudabox's setting names, or else pip's. None is pip's default."""
    return settings.pip_index or pip_setting("index-url")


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
    has_metadata: bool  # whether the index serves its metadata as a file of its own


class Indexes:
    """The indexes and --find-links pages that a recipe names, followed by the user's own."""

    def __init__(self, store: Store, options: Sequence[PipOption] = ()) -> None:
        """`options` are those of a recipe and of its requirements files."""
        self._store = store
        self._context = store.context
        self._options = [each for each in options if each[0] in ADDRESS_OPTIONS]
        self._recipe_indexes = [address for _, address in self._options]
        self._link_pages = [address for kind, address in options if kind == "find-links"]
        self._failures: dict[str | None, PassingError] = {}
        self._once = Once()
        self._archives = UnpackedArchives(store, self._download, unpack_zip, kind="wheels")
        self.missing, self.unpack = self._archives.missing, self._archives.unpack

    @cached_property
    def _user_indexes(self) -> list[str | None]:
        """The main index, and pip's `extra-index-url` unless cudabox's `pip-index` is set."""
        settings = self._context.settings
        extra = None if settings.pip_index else pip_setting("extra-index-url")
        return [configured_index(settings), *(extra or "").split()]

    @property
    def identity(self) -> object:
        return self._options, [without_credentials(each or "") for each in self._user_indexes]

    @property
    def label(self) -> str:
        addresses = safe_to_show(", ".join(self._recipe_indexes))
        return f"{addresses}, with {INDEX_NAME}," if addresses else INDEX_NAME

    def files(self, project: str) -> list[Listed]:
        return next(filter(None, self._files_by_priority(project)), [])

    def _files_by_priority(self, project: str) -> Iterator[list[Listed]]:
        """Yield a project's files from each group of merged indexes, the preferred first."""
        groups = [[*self._user_indexes]]
        for kind, address in self._options:
            if kind == "index-url":  # pip would drop the earlier indexes; keep them as a fallback
                groups.insert(0, [address])
            elif kind == "extra-index-url":
                groups[0].append(address)
        groups[0] = [*self._link_pages, *groups[0]]
        for kind, address in reversed(self._options):
            if kind == "index":
                groups.insert(0, [address])
        for group in groups:
            pages = (self._once((url, project), partial(self._page, url, project)) for url in group)
            yield [file for page in pages for file in page]

    def _page(self, index: str | None, project: str) -> list[Listed]:
        if index == "none" and self._recipe_indexes:
            return []
        if index == "none":
            raise NetworkError(f"{project} needs {INDEX_NAME}", hint="unset CUDABOX_PIP_INDEX")

        def read() -> list[list[Any]]:
            return [
                [
                    *(link.filename, _sha256(link.digests), link.size),
                    *(link.requires_python, link.is_yanked, bool(link.has_metadata)),
                ]
                for link in self._links(index, project)
                if not re.search(r"-(win|macosx|musllinux|ios|android)[^-]*\.whl$", link.filename)
            ]

        store, is_user_index = self._store, index not in self._recipe_indexes
        kind = "linked files" if index in self._link_pages else "python files"
        what = INDEX_NAME if is_user_index else safe_to_show(index or "")
        question = (kind, without_credentials(index or ""), project)
        try:
            page = remember(store, question, read, what=what)
        except NetworkError as error:
            is_permanent = not (isinstance(error, PassingError) or store.context.settings.offline)
            if is_permanent and is_user_index and index != self._user_indexes[0]:
                note = f"passing over pip's extra-index-url: {error.message}"
                store.context.note_once(index, note)
                return []
            setting = "pip's index-url and extra-index-url" if is_user_index else what
            error.hint = error.hint or f"check {setting}"
            raise
        return [Listed(index, project, *fields) for fields in page]

    def _links(self, index: str | None, project: str) -> list["DistributionPackage"]:
        """Return a project's page as the index serves it in this run."""
        from packaging.utils import canonicalize_name

        def read() -> list["DistributionPackage"]:
            if index in self._failures:  # one round of retries is enough for a run
                raise self._failures[index]
            # Some indexes, such as S3 buckets, answer 403 for what they lack. If there is only one
            # index, 403 more likely means a wrong login.
            absent = (403, 404) if self._recipe_indexes or len(self._user_indexes) > 1 else (404,)
            if index is None or index not in self._recipe_indexes:
                return project_files(self._context, index, project, absent)
            if index in self._link_pages:
                every = self._once(index, partial(_linked_files, self._context, revealed(index)))
                files = [link for link in every if canonicalize_name(link.project or "") == project]
            else:
                files = project_files(self._context, revealed(index), project, absent)
            # An HTTPS index needs no --allow, so drop its links to other schemes.
            schemes = ("https://", index.partition("//")[0] + "//")
            return [each for each in files if each.url.startswith(schemes)]

        try:
            return self._once(("links", index, project), read)
        except PassingError as error:
            self._failures[index] = error
            raise

    def urls(self, *files: Listed) -> list[str]:
        urls = [
            with_login(link.url, file.index)
            for file in files
            for link in self._links(file.index, file.project)
            if link.filename == file.name
        ]
        if not urls:
            raise GoneError(f"{self.label} no longer has {files[0].name}")
        return urls

    def _download(self, file: PackageFile) -> Download:
        """Find a pinned file by name and digest, since two indexes may differ under one name."""
        for page in self._files_by_priority(file.name):
            named = (listed for listed in page if listed.name == file.file)
            if found := [listed for listed in named if listed.sha256 in (None, file.sha256)]:
                return Download(partial(self.urls, *found), file.sha256, file.size or None)
        raise GoneError(f"{self.label} has no {file.file} with the digest {file.sha256}")


class PipIndex(Indexes):
    """The user's main index alone, from which NVIDIA's wheels of the toolkit come."""

    @cached_property
    def _user_indexes(self) -> list[str | None]:
        return [configured_index(self._context.settings)]

    def metadata(self, wheel: PackageFile) -> str:
        """Return the metadata of a wheel that holds little else."""
        [folder] = self.unpack(wheel.file, [wheel])
        return "".join(path.read_text("utf-8") for path in folder.glob("*/METADATA"))

    def wheels(self, project: str) -> list[PackageFile]:
        """Return the project's wheels for the sandboxes' processor, less the withdrawn ones."""
        try:
            files = self.files(project)
        except NetworkError as error:
            error.hint = "check pip's index-url, or set CUDABOX_PIP_INDEX=none to do without wheels"
            raise
        fits = re.compile(_WHEEL_FOR_PROCESSOR.format(self._context.processor.name)).search
        return [
            PackageFile(project, file.name.split("-")[1], file.name, file.sha256, file.size or 0)
            for file in files
            if fits(file.name) and file.sha256 and not file.is_yanked
        ]


def is_wheel(file: str) -> bool:
    return file.endswith(".whl")


def project_files(
    context: Context, index: str | None, project: str, absent: Sequence[int] = (404,)
) -> list["DistributionPackage"]:
    import pypi_simple

    keep_private(index or "")
    url = f"{(index or pypi_simple.PYPI_SIMPLE_ENDPOINT).rstrip('/')}/{project}/"
    response = ask(context, PipUrl(url), {"Accept": pypi_simple.ACCEPT_JSON_PREFERRED})
    if response.status_code in absent:
        return []
    if response.status_code != 200:
        raise NetworkError(refusal(response).message)
    try:
        files = pypi_simple.ProjectPage.from_response(response, project).packages
    except (ValueError, pypi_simple.UnsupportedRepoVersionError):
        files = None
    # A proxy's or a hotel's own page must not be remembered as a list with no wheels.
    if files is None or (project not in response.text and not any(file.project for file in files)):
        raise NetworkError(f"{without_credentials(url)} is not a package index")
    return files


def _linked_files(context: Context, url: str) -> list["DistributionPackage"]:
    """Return the files of a --find-links page, which lists those of many projects."""
    import pypi_simple

    response = ask(context, PipUrl(url))
    if response.status_code != 200:
        raise NetworkError(refusal(response).message)
    links = pypi_simple.RepositoryPage.from_html(response.content, response.url).links
    # A link's text is free on such a page, so only its address names the file.
    for link in links:
        link.text = unquote(urlsplit(link.url).path).rpartition("/")[2]
    return [pypi_simple.DistributionPackage.from_link(link) for link in links]


def with_login(url: str, index: str | None) -> str:
    """Add the index's login to a file's address, if that is on the index's own host."""
    login, _, host = urlsplit(index or "").netloc.rpartition("@")
    scheme, _, rest = url.partition("://")
    return PipUrl(f"{scheme}://{login}@{rest}" if login and rest.startswith(f"{host}/") else url)


def _sha256(digests: Mapping[str, str]) -> str | None:
    """Return the digest only if it is well formed: it is untrusted, and becomes a file name."""
    digest = digests.get("sha256", "").lower()
    return digest if re.fullmatch("[0-9a-f]{64}", digest) else None
