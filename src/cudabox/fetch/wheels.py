"""The indexes of Python packages: which files they list, and those files in the cache."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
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

_FOR_A_MACHINE = r"-(any|[^-]*manylinux[^-]*{})\.whl$"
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
    has_metadata: bool  # beside it, so that it need not be downloaded to be resolved


class Indexes:
    def __init__(self, store: Store, options: Sequence[PipOption] = ()) -> None:
        """`options` are those of a recipe and of its requirements files."""
        self._store = store
        self._context = store.context
        self._options = [each for each in options if each[0] in ADDRESS_OPTIONS]
        self._of_the_recipe = [address for _, address in self._options]
        self._link_pages = [address for kind, address in options if kind == "find-links"]
        self._failures: dict[str | None, PassingError] = {}
        self._once = Once()
        self._archives = UnpackedArchives(store, self._download, unpack_zip, kind="wheels")
        self.missing, self.unpack = self._archives.missing, self._archives.unpack

    @cached_property
    def _of_the_user(self) -> list[str | None]:
        """pip's own `extra-index-url` counts unless the cudabox setting says where packages are."""
        settings = self._context.settings
        extra = None if settings.pip_index else pip_setting("extra-index-url")
        return [configured_index(settings), *(extra or "").split()]

    @property
    def identity(self) -> object:
        return self._options, [without_credentials(each or "") for each in self._of_the_user]

    @property
    def label(self) -> str:
        addresses = safe_to_show(", ".join(self._of_the_recipe))
        return f"{addresses}, with {INDEX_NAME}," if addresses else INDEX_NAME

    def files(self, project: str) -> list[Listed]:
        return next(filter(None, self._files_by_group(project)), [])

    def _files_by_group(self, project: str) -> Iterator[list[Listed]]:
        """Yield the files of each of the recipe's own indexes, then of those that pip merges."""
        groups = [[*self._of_the_user]]
        for kind, address in self._options:
            if kind == "index-url":  # pip forgets those before it; here they have what it lacks
                groups.insert(0, [address])
            elif kind == "extra-index-url":
                groups[0].append(address)
        groups[0][:0] = self._link_pages
        groups[:0] = [[address] for kind, address in self._options if kind == "index"]
        for group in groups:
            pages = (self._once((e, project), partial(self._page, e, project)) for e in group)
            yield [each for page in pages for each in page]

    def _page(self, index: str | None, project: str) -> list[Listed]:
        if index == "none" and self._of_the_recipe:
            return []
        if index == "none":
            raise NetworkError(f"{project} needs {INDEX_NAME}", hint="unset CUDABOX_PIP_INDEX")

        def read() -> list[list[Any]]:
            return [
                [
                    *(each.filename, _sha256(each.digests), each.size),
                    *(each.requires_python, each.is_yanked, bool(each.has_metadata)),
                ]
                for each in self._links(index, project)
                if not re.search(r"-(win|macosx|musllinux|ios|android)[^-]*\.whl$", each.filename)
            ]

        store, is_the_users = self._store, index not in self._of_the_recipe
        kind = "linked files" if index in self._link_pages else "python files"
        what = INDEX_NAME if is_the_users else safe_to_show(index or "")
        try:
            page = remember(
                store, (kind, without_credentials(index or ""), project), read, what=what
            )
        except NetworkError as error:
            is_lasting = not (isinstance(error, PassingError) or store.context.settings.offline)
            if is_lasting and is_the_users and index != self._of_the_user[0]:
                store.context.note_once(
                    index, f"passing over pip's extra-index-url: {error.message}"
                )
                return []
            setting = "pip's index-url and extra-index-url" if is_the_users else what
            error.hint = error.hint or f"check {setting}"
            raise
        return [Listed(index, project, *each) for each in page]

    def _links(self, index: str | None, project: str) -> list["DistributionPackage"]:
        """Return a project's page as the index serves it in this run."""
        from packaging.utils import canonicalize_name

        def read() -> list["DistributionPackage"]:
            if index in self._failures:  # one round of retries is enough for a run
                raise self._failures[index]
            # Some answer 403 for what they lack, as every bucket of S3 does. From the only index,
            # it more likely means a wrong login.
            absent = (403, 404) if self._of_the_recipe or self._of_the_user[1:] else (404,)
            if index is None or index not in self._of_the_recipe:
                return project_files(self._context, index, project, absent)
            if index in self._link_pages:
                every = self._once(index, partial(_linked_files, self._context, revealed(index)))
                files = [e for e in every if canonicalize_name(e.project or "") == project]
            else:
                files = project_files(self._context, revealed(index), project, absent)
            # An HTTPS index takes no permission, so it must not lead elsewhere.
            schemes = ("https://", index.partition("//")[0] + "//")
            return [each for each in files if each.url.startswith(schemes)]

        try:
            return self._once(("links", index, project), read)
        except PassingError as error:
            self._failures[index] = error
            raise

    def urls(self, *files: Listed) -> list[str]:
        if urls := [
            with_login(link.url, file.index)
            for file in files
            for link in self._links(file.index, file.project)
            if link.filename == file.name
        ]:
            return urls
        raise GoneError(f"{self.label} no longer has {files[0].name}")

    def _download(self, file: PackageFile) -> Download:
        """Find a pinned file by name and digest, since two indexes may differ under one name."""
        for page in self._files_by_group(file.name):
            if found := [
                e for e in page if e.name == file.file and e.sha256 in (None, file.sha256)
            ]:
                return Download(partial(self.urls, *found), file.sha256, file.size or None)
        raise GoneError(f"{self.label} has no {file.file} with the digest {file.sha256}")


class PipIndex(Indexes):
    """NVIDIA's wheels of the toolkit. They come from the user's main index alone."""

    @cached_property
    def _of_the_user(self) -> list[str | None]:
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
        fits = re.compile(_FOR_A_MACHINE.format(self._context.processor.name)).search
        return [
            PackageFile(project, each.name.split("-")[1], each.name, each.sha256, each.size or 0)
            for each in files
            if fits(each.name) and each.sha256 and not each.is_yanked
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
    if files is None or (project not in response.text and not any(e.project for e in files)):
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
    named = (replace(e, text=unquote(urlsplit(e.url).path).rpartition("/")[2]) for e in links)
    return [pypi_simple.DistributionPackage.from_link(each) for each in named]


def with_login(url: str, index: str | None) -> str:
    """Add the index's login to a file's address, if that is on the index's own host."""
    login, _, host = urlsplit(index or "").netloc.rpartition("@")
    scheme, _, rest = url.partition("://")
    return PipUrl(f"{scheme}://{login}@{rest}" if login and rest.startswith(f"{host}/") else url)


def _sha256(digests: Mapping[str, str]) -> str | None:
    """Return the digest if it is well formed. It names a file, and may be a stranger's."""
    digest = digests.get("sha256", "").lower()
    return digest if re.fullmatch("[0-9a-f]{64}", digest) else None
