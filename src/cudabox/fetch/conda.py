"""Search, solve and unpack packages of a conda channel, through rattler and with no conda."""

import base64
import errno
import os
import re
import threading
import zipfile
from collections.abc import Callable, Collection, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from cudabox.fetch import download
from cudabox.fetch.download import STALL_SECONDS, Download, PassingError
from cudabox.fetch.unpacked import UnpackedArchives
from cudabox.model.addresses import safe_to_show, without_credentials
from cudabox.model.errors import NetworkError, UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.store.disk import full_disk
from cudabox.store.store import Store, digest_of

if TYPE_CHECKING:
    import rattler

    Question = Callable[[rattler.Gateway], Coroutine[Any, Any, list[rattler.RepoDataRecord]]]


class NoSolutionError(UnavailableError):
    """The channel answered, and has no packages that meet the request."""


@dataclass(frozen=True)
class CondaPackage(PackageFile):
    depends: list[str]


class Channel:
    """The conda channel that the settings name: searches it, solves, and unpacks packages."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._context = store.context
        self.name = store.context.settings.conda_channel
        self.label = safe_to_show(self.name)
        # rattler writes a channel's address into the cache, so it gets one with no login or token.
        self._alias = self.name
        if self.label != self.name:
            host = "/".join(self.label.partition("?")[0].split("/")[:3])
            self._alias = f"{host}/{digest_of(without_credentials(self.name))[:16]}"
        self._gateway: rattler.Gateway | None = None
        self._failure: NetworkError | None = None
        self._lock = threading.Lock()
        self._archives = UnpackedArchives(store, self._locate, _extract, kind="conda")

    @property
    def machine(self) -> str:
        return self._context.processor.name

    @property
    def subdir(self) -> str:
        return self._context.processor.conda

    def search(self, names: Sequence[str]) -> list[CondaPackage]:
        """Return every build of these packages."""

        async def query(gateway: "rattler.Gateway") -> list["rattler.RepoDataRecord"]:
            subdirs = (self.subdir, "noarch")
            found = await gateway.query([self._alias], subdirs, names, recursive=False)  # type: ignore[arg-type]
            return [record for subdir in found for record in subdir]

        return self._ask(query)

    def solve(
        self, specs: Sequence[str], constraints: Sequence[str] = (), glibc: str = "2.28"
    ) -> list[CondaPackage]:
        """Return the newest packages that fit together, on this glibc or a later one."""

        async def solve(gateway: "rattler.Gateway") -> list["rattler.RepoDataRecord"]:
            import rattler

            system = {"__unix": "0", "__linux": "4.18", "__glibc": glibc}
            build = rattler.BuildString("0")
            return await rattler.solve(
                [self._alias],
                specs,
                gateway=gateway,
                platforms=(self.subdir, "noarch"),  # type: ignore[arg-type]
                constraints=[*constraints, *self._context.processor.conda_variants],
                virtual_packages=[
                    rattler.GenericVirtualPackage(
                        rattler.PackageName(name), rattler.Version(version), build
                    )
                    for name, version in system.items()
                ],
            )

        return self._ask(solve)

    def _ask(self, question: "Question") -> list[CondaPackage]:
        import asyncio

        from rattler.exceptions import GatewayError, InvalidChannelError, SolverError

        def attempt() -> list["rattler.RepoDataRecord"]:
            try:
                return asyncio.run(question(self._connect()))
            except SolverError as error:
                raise NoSolutionError(" ".join(str(error).split())) from None
            except (GatewayError, InvalidChannelError) as error:
                self._gateway = None  # a gateway caches its failures
                raise self._index_error(str(error)) from None

        with self._lock:
            if self._failure:  # one round of retries is enough for a run
                raise self._failure
            try:
                records = download.with_retries(self._context, attempt)
            except NetworkError as error:
                self._failure = error
                raise
        return sorted(map(_package, records), key=lambda package: package.file)

    def _index_error(self, detail: str) -> Exception:
        if re.search(rf"\(os error ({errno.ENOSPC}|{errno.EDQUOT})\)", detail):
            return full_disk(self._store.root)
        subject = f"the index of {self.label}"
        if re.search(r"\b(408|429|50[0234])\b [A-Z]", detail):
            return PassingError(f"{subject} is not being served", hint="try again later")
        if re.search(r"\b40[134]\b [A-Z]|could not find subdir|not found|invalid channel", detail):
            return NetworkError(
                f"{subject} is absent or refused", hint="check CUDABOX_CONDA_CHANNEL"
            )
        return download.transport_error(subject, detail)

    def _connect(self) -> "rattler.Gateway":
        import rattler

        if self._gateway is None:
            previous_ca_file = os.environ.get("SSL_CERT_FILE")
            if ca_file := download.ca_file(self._context.settings):
                os.environ["SSL_CERT_FILE"] = ca_file  # rattler reads it when a client is made
            try:
                client = rattler.Client(self._middlewares(), timeout=10 * STALL_SECONDS)
                self._gateway = rattler.Gateway(self._store.root / "conda-index", client=client)
            finally:
                os.environ.pop("SSL_CERT_FILE", None)
                if previous_ca_file:
                    os.environ["SSL_CERT_FILE"] = previous_ca_file
        return self._gateway

    def _middlewares(self) -> list[Any] | None:
        """Return middlewares that send rattler from the alias to the channel, with its login."""
        from rattler.networking import AddHeadersMiddleware, MirrorMiddleware

        if self._alias == self.name:
            return None
        address = urlsplit(self.name)
        login = f"{unquote(address.username or '')}:{unquote(address.password or '')}"
        headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
        bare = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()

        def headers_for(host: str, path: str) -> dict[str, str] | None:
            return headers if address.username and host == address.hostname else None

        mirrors = {f"{self._alias}/": [f"{bare.rstrip('/')}/"]}
        return [MirrorMiddleware(mirrors), AddHeadersMiddleware(headers_for)]

    def missing(self, packages: Sequence[PackageFile]) -> list[Download]:
        return self._archives.missing(packages)

    def unpack(self, label: str, packages: Sequence[PackageFile]) -> list[Path]:
        """Return a folder of the store with the files of each package."""
        self._archives.download(label, packages)
        return [self._archives.unpack_one(package) for package in packages]

    def _locate(self, package: PackageFile) -> Download:
        import rattler

        base = self.name if "://" in self.name else rattler.Channel(self.name).base_url
        return Download((f"{base.rstrip('/')}/{package.file}",), package.sha256, package.size)


def _extract(archive: Path, folder: Path) -> None:
    import asyncio

    from rattler.package_streaming import download_and_extract

    # rattler tells the format by the file's name, and the cache names a download by its digest.
    named = folder.with_name("package.conda" if zipfile.is_zipfile(archive) else "package.tar.bz2")
    named.symlink_to(archive)
    try:
        # rattler's plain `extract` would stop all other threads until it is done.
        asyncio.run(download_and_extract(_local_client(), named.absolute().as_uri(), folder))
    except OSError as error:
        archive.unlink(missing_ok=True)
        hint = "check the free disk space, and run again"
        raise UnavailableError(str(error), hint=hint) from None


@cache
def _local_client() -> "rattler.Client":
    """Return one client for all files. A new one reads all of the system's certificates."""
    import rattler

    return rattler.Client()


def _package(record: "rattler.RepoDataRecord") -> CondaPackage:
    if record.sha256 is None:
        raise UnavailableError(f"the index gives no digest for {record.file_name}")
    return CondaPackage(
        record.name.normalized,
        str(record.version),
        f"{record.subdir}/{record.file_name}",
        record.sha256.hex(),
        record.size or 0,
        list(record.depends),
    )


def link_files(source: Path, target: Path, skip: Collection[str] = ("info",)) -> None:
    """Hard-link a package's files into a folder, except `skip`. Existing files stay."""
    for folder, subfolders, files in os.walk(source):
        inside = f"{folder}/"[len(f"{source}/") :]  # a Path for each file costs more than its link
        os.makedirs(f"{target}/{inside}", exist_ok=True)
        subfolders[:] = [name for name in subfolders if inside + name not in skip]
        links = [name for name in subfolders if os.path.islink(f"{folder}/{name}")]
        for name in (*files, *links):
            if inside + name not in skip:
                with suppress(FileExistsError):
                    os.link(f"{folder}/{name}", f"{target}/{inside}{name}", follow_symlinks=False)
