"""Find files that Debian's mirrors have dropped, in its snapshot archive.

The archive's `/mr/` pages list the files of each version of a package by their SHA-1, and
`/file/SHA1` serves them. It is not trusted: whoever downloads a file checks the pinned SHA-256.
"""

import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar
from urllib.parse import quote

from cudabox.context.context import Context
from cudabox.fetch import mirrors
from cudabox.fetch.download import ask, refusal
from cudabox.fetch.memos import remember
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import GoneError, UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.store.store import Store

T = TypeVar("T")

_SNAPSHOT_ADDRESS = re.compile(r"(https?://[^\s\"]+?)/archive/debian/(?:\d{8}T|@SNAPSHOTID@)")


def archived_package(store: Store, deb: PackageFile) -> list[str]:
    """Return the addresses of the files that may be this binary package."""
    archive = _archive_address(store)
    page = f"binary/{quote(deb.name)}/{quote(deb.version)}/binfiles"
    return _files_named(store.context, archive, [page], PurePosixPath(deb.file).name)


def archived_source(store: Store, path: str) -> list[str]:
    """Return the addresses of the files that may be `pool/AREA/LETTER/PACKAGE/FILE`."""
    archive, file = _archive_address(store), PurePosixPath(path)
    package = f"package/{quote(file.parent.name)}"
    pages = []
    for version in _read_page(store.context, archive, f"{package}/", _parse_versions):
        # A file's name has no epoch, and upstream's tarball has no Debian revision either.
        upstream = version.split(":", 1)[-1].rsplit("-", 1)[0]
        if file.name.startswith(f"{file.parent.name}_{upstream}"):
            pages.append(f"{package}/{quote(version)}/srcfiles")
    return _files_named(store.context, archive, pages, file.name)


def _files_named(context: Context, archive: str, pages: list[str], name: str) -> list[str]:
    for page in pages:
        files = _read_page(context, archive, f"{page}?fileinfo=1", _parse_files)
        if found := dict.fromkeys(sha1 for listed, sha1 in files if listed == name):
            return [f"{archive}/file/{quote(sha1, safe='')}" for sha1 in found]
    raise GoneError(f"the snapshot archive {without_credentials(archive)} has no {name}")


def _parse_versions(page: Any) -> list[str]:
    return [str(each["version"]) for each in page["result"]]


def _parse_files(page: Any) -> list[tuple[str, str]]:
    """Return each file's name with its SHA-1."""
    files = page.get("fileinfo", {})
    return [(entry["name"], sha1) for sha1, entries in files.items() for entry in entries]


def _read_page(context: Context, archive: str, page: str, read: Callable[[Any], T]) -> T:
    answer = ask(context, f"{archive}/mr/{page}")
    if answer.status_code != 200:
        raise refusal(answer)
    try:
        return read(answer.json())
    except (ValueError, TypeError, KeyError, AttributeError):
        shown = without_credentials(archive)
        raise UnavailableError(f"{shown} does not answer as a snapshot archive does") from None


def _archive_address(store: Store) -> str:
    """Return the setting, or the address that this machine's apt or Debian's image knows."""
    setting = store.context.settings.snapshot_mirror
    if setting == "none":
        raise UnavailableError("no snapshot archive was asked, since `snapshot-mirror` is `none`")

    def find() -> str:
        found = _known_to_apt() or _in_apt_sources(mirrors.MACHINE_ROOT)
        with suppress(UnavailableError):
            found = found or mirrors.read_from_debians_image(store, _in_apt_sources)
        if not found:
            raise UnavailableError(
                "this machine knows no address of Debian's snapshot archive: "
                "set CUDABOX_SNAPSHOT_MIRROR to it"
            )
        return found[0]

    return setting or remember(store, "debian snapshots", find, what="a snapshot archive")


def _known_to_apt() -> list[str]:
    """Read the address that newer versions of apt have built in, on Ubuntu too."""
    command = ["apt-config", "dump", "Acquire::Snapshots::URI::Origin::Debian"]
    with suppress(OSError):
        dump = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
        return _SNAPSHOT_ADDRESS.findall(dump)
    return []


def _in_apt_sources(root: Path) -> list[str]:
    """Read the comment in which Debian's images name the snapshot that they were made from."""
    files = [*sorted(root.glob("etc/apt/sources.list.d/*")), root / "etc/apt/sources.list"]
    return [found for file in files for found in _SNAPSHOT_ADDRESS.findall(mirrors.text_of(file))]
