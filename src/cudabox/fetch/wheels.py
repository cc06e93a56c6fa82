"""Wheels from the index that pip is set to use."""

import configparser
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import platformdirs

from cudabox.context.settings import Settings
from cudabox.fetch.download import (
    Download,
    ask,
    discard_if_damaged,
    fetch,
    fetch_all,
    refusal,
)
from cudabox.model.addresses import keep_private
from cudabox.model.errors import GoneError, NetworkError, UnavailableError, without_credentials
from cudabox.model.lock import PackageFile
from cudabox.model.once import Once
from cudabox.store.archives import unpack_zip
from cudabox.store.store import Store

if TYPE_CHECKING:
    import pypi_simple

_FOR_A_MACHINE = r"-(any|[^-]*manylinux[^-]*{})\.whl$"
INDEX_NAME = "pip's index"


def configured_index(settings: Settings) -> str | None:
    """The cudabox setting, else pip's own. None stands for pip's default."""
    return settings.pip_index or _pip_setting("index-url")


def extra_indexes(settings: Settings) -> list[str]:
    """Return pip's own `extra-index-url`, unless the cudabox setting says where packages are."""
    return [] if settings.pip_index else (_pip_setting("extra-index-url") or "").split()


def _pip_setting(name: str) -> str | None:
    underscored = name.replace("-", "_")
    if named := os.environ.get(f"PIP_{underscored.upper()}"):
        return named
    config = configparser.RawConfigParser(strict=False)
    try:
        config.read(_pip_files())
    except (configparser.Error, UnicodeError) as error:
        detail = " ".join(str(error).split())
        keep_private(detail)
        raise NetworkError(f"pip's settings cannot be read ({detail})") from None
    for section in ("download", "install", "global"):
        for option in (name, underscored):
            if found := config.get(section, option, fallback=None):
                return found
    return None


def _pip_files() -> Iterator[str]:
    """Yield pip's configuration files in its own order, in which later files win."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return
    yield from (
        f"{each}/pip.conf"
        for each in platformdirs.site_config_dir("pip", multipath=True).split(":")
    )
    yield "/etc/pip.conf"
    if not (named and os.path.exists(named)):
        yield os.path.expanduser("~/.pip/pip.conf")
        yield f"{platformdirs.user_config_dir('pip')}/pip.conf"
    yield f"{sys.prefix}/pip.conf"
    if named:
        yield named


def project_files(
    store: Store, index: str | None, project: str, absent: Sequence[int] = (404,)
) -> list["pypi_simple.DistributionPackage"]:
    import pypi_simple

    keep_private(index or "")
    url = f"{(index or pypi_simple.PYPI_SIMPLE_ENDPOINT).rstrip('/')}/{project}/"
    response = ask(store, url, {"Accept": pypi_simple.ACCEPT_JSON_PREFERRED})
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


def with_login(url: str, index: str | None) -> str:
    """The index's login goes to its own host alone."""
    login, _, host = urlsplit(index or "").netloc.rpartition("@")
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{login}@{rest}" if login and rest.startswith(f"{host}/") else url


class PipIndex:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._failure: NetworkError | None = None
        self._once = Once()

    @property
    def identity(self) -> str:
        return without_credentials(configured_index(self._store.context.settings) or "")

    def metadata(self, wheel: PackageFile) -> str:
        """For a wheel that holds little else, so its download is not worth a word."""
        discard_damaged_wheels(self._store, [wheel])
        for download in self.missing([wheel]):
            self._store.context.require_network(INDEX_NAME)
            fetch(self._store, download)
        return "".join(
            path.read_text("utf-8")
            for path in unpacked_wheel(self._store, wheel).glob("*/METADATA")
        )

    def wheels(self, project: str) -> list[PackageFile]:
        """The project's wheels for the sandboxes, less the withdrawn ones."""
        return [PackageFile(*each["wheel"]) for each in self._page(project) if not each["yanked"]]

    def _page(self, project: str) -> list[dict[str, Any]]:
        """What is remembered has no addresses, since they may hold a token."""
        if configured_index(self._store.context.settings) == "none":
            raise NetworkError("the lock needs NVIDIA's wheels", hint="unset CUDABOX_PIP_INDEX")
        question = ("pip", self.identity, project)
        page: list[dict[str, Any]] = self._store.remember(
            question, lambda: self._read_page(project), what=INDEX_NAME
        )
        return page

    def _files(self, project: str) -> list["pypi_simple.DistributionPackage"]:
        if self._failure:  # one round of retries is enough for a run
            raise self._failure
        index = configured_index(self._store.context.settings)
        try:
            return self._once(project, lambda: project_files(self._store, index, project))
        except NetworkError as error:
            error.hint = "check pip's index-url, or set CUDABOX_PIP_INDEX=none to do without wheels"
            self._failure = error
            raise

    def _read_page(self, project: str) -> list[dict[str, Any]]:
        return [
            {
                "wheel": [project, f.version, f.filename, f.digests["sha256"], f.size or 0],
                "yanked": f.is_yanked,
            }
            for f in self._files(project)
            if re.search(_FOR_A_MACHINE.format(self._store.context.processor.name), f.filename)
            and "sha256" in f.digests
        ]

    def _download(self, wheel: PackageFile) -> Download:
        if all(each["wheel"][2] != wheel.file for each in self._page(wheel.name)):
            raise GoneError(f"{INDEX_NAME} has no {wheel.file}")
        index = configured_index(self._store.context.settings)

        def find() -> list[str]:
            files = (each for each in self._files(wheel.name) if each.filename == wheel.file)
            return [with_login(each.url, index) for each in files]

        return Download(find, wheel.sha256, wheel.size or None)

    def missing(self, wheels: Sequence[PackageFile]) -> list[Download]:
        return [self._download(each) for each in wheels if not is_stored(self._store, each.sha256)]

    def unpack(self, label: str, wheels: Sequence[PackageFile]) -> list[Path]:
        """Return a folder of the store with the files of each wheel."""
        discard_damaged_wheels(self._store, wheels)
        fetch_all(self._store, label, self.missing(wheels))
        return [unpacked_wheel(self._store, wheel) for wheel in wheels]


def is_stored(store: Store, sha256: str) -> bool:
    """Return whether the cache has this file, as it came or unpacked."""
    return store.seals.has(store.path("wheels", sha256)) or store.path("downloads", sha256).exists()


def discard_damaged_wheels(store: Store, wheels: Sequence[PackageFile]) -> None:
    for wheel in wheels:
        store.seals.discard_unless_sealed(store.path("wheels", wheel.sha256))
        discard_if_damaged(store, wheel.sha256)


def unpacked_wheel(store: Store, wheel: PackageFile) -> Path:
    """Return the folder that takes the place of a downloaded wheel."""
    archive = store.path("downloads", wheel.sha256)

    def build(folder: Path) -> None:
        store.context.stop.check()
        try:
            unpack_zip(archive, folder)
        except UnavailableError as error:
            raise UnavailableError(f"cannot unpack {wheel.file}: {error.message}") from None

    folder = store.ensure("wheels", wheel.sha256, build, check=False)
    archive.unlink(missing_ok=True)
    return folder
